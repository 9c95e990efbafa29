#include "rank/event_stream.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/wire.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kMark = "@feedbench@";
// A line is a whole event or one of its parts. Only rank 0 sends events of several parts.
constexpr char kWhole = '.';
constexpr char kPart = '+';
constexpr char kLastPart = '$';
constexpr size_t kBytesPerLine = 2400;

std::string to_base64(Bytes bytes) {
  std::string text((divide_up(bytes.size(), 3) * 4) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size < 0) {
    throw failure("the launcher has garbled the ranks' output",
                  "leave out launcher options that tag or merge output, such as --merge-stderr-to-stdout");
  }
  bytes.resize(size);  // Padding adds up to two zeros after the event's end, which nothing reads.
  return bytes;
}

}  // namespace

std::string encode_event(const Event& event) {
  const std::string bytes = pack(event);
  std::string lines;
  for (size_t at = 0; at < bytes.size(); at += kBytesPerLine) {
    const char kind = at + kBytesPerLine < bytes.size() ? kPart : at == 0 ? kWhole : kLastPart;
    lines += fmt::format("{}{}{}\n", kMark, kind, to_base64(Bytes(bytes).substr(at, kBytesPerLine)));
  }
  return lines;
}

std::vector<Event> EventDecoder::take(std::string& stream, std::string& other) {
  std::vector<Event> events;
  const std::string lines = stream.substr(0, stream.rfind('\n') + 1);
  stream.erase(0, lines.size());
  for (const std::string& line : split(lines, "\r\n")) {
    const size_t mark = line.find(kMark);
    const size_t body = mark + kMark.size() + 1;
    if (mark == std::string::npos || body >= line.size()) {
      other.append(line).append("\n");
      continue;
    }
    const char kind = line[body - 1];
    std::string bytes = from_base64(std::string_view(line).substr(body));
    if (kind != kWhole) pending_ += bytes;
    if (kind != kPart)
      events.push_back(unpack<Event>(kind == kWhole ? std::move(bytes) : std::exchange(pending_, {})));
  }
  return events;
}

}  // namespace feedbench

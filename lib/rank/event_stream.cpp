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
constexpr size_t kBytesPerWrite = 64 * kKiB;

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

/// Cuts the bytes of one event into lines.
class LineEncoder final : public std::streambuf {
 public:
  explicit LineEncoder(const std::function<void(std::string_view)>& write) : write_(write) {}

  /// After the event's last byte.
  void finish() {
    end_line(has_parts_ ? kLastPart : kWhole);
    write_(lines_);
  }

 protected:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    for (Bytes bytes(data, static_cast<size_t>(size)); !bytes.empty();) {
      if (line_.size() == kBytesPerLine) end_part();
      const Bytes taken = bytes.substr(0, kBytesPerLine - line_.size());
      line_ += taken;
      bytes.remove_prefix(taken.size());
    }
    return size;
  }

 private:
  void end_line(char kind) {
    lines_ += fmt::format("{}{}{}\n", kMark, kind, to_base64(line_));
    line_.clear();
  }

  void end_part() {
    end_line(kPart);
    has_parts_ = true;
    if (lines_.size() < kBytesPerWrite) return;
    write_(lines_);
    lines_.clear();
  }

  const std::function<void(std::string_view)>& write_;
  std::string line_;   ///< The bytes of the line that has not ended.
  std::string lines_;  ///< Those that have, and are not yet written.
  bool has_parts_ = false;
};

}  // namespace

void encode_event(const Event& event, const std::function<void(std::string_view lines)>& write) {
  LineEncoder encoder(write);
  pack_into(encoder, event);
  encoder.finish();
}

std::string encode_event(const Event& event) {
  std::string all;
  encode_event(event, [&](std::string_view lines) { all += lines; });
  return all;
}

std::string encode_shared_event(const Event& event) {
  constexpr size_t kBlock = 4 * kKiB;
  std::string blocks;
  for (const auto& line : split(encode_event(event), "\n"))
    blocks += fmt::format("{:>{}}\n", line, kBlock - 1);
  return blocks;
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

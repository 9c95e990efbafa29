#include "rank/event_stream.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/wire.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kEventMarker = "@feedbench@";

/// The character after the marker.
enum class LineType : char { kWholeEvent = '.', kPart = '+', kLastPart = '$' };

/// A multiple of 3, so that only the last line of an event has base64 padding.
constexpr size_t kEventBytesPerLine = 2400;
constexpr size_t kBytesPerWrite = 64 * kKiB;
/// The size of the blocks in which a launcher forwards a rank's output.
constexpr size_t kLauncherBlockBytes = 4 * kKiB;

std::string to_base64(Bytes bytes) {
  // Three bytes make four characters, and OpenSSL appends a zero.
  std::string text((divide_up(bytes.size(), 3) * 4) + 1, '\0');
  const int size =
      EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                      reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  text.resize(size);
  return text;
}

/// OpenSSL turns padding into zero bytes. They follow the event's last byte, where nothing reads them.
std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size < 0) {
    throw failure("the launcher has garbled the ranks' output",
                  "leave out launcher options that tag or merge output, such as --merge-stderr-to-stdout");
  }
  bytes.resize(size);
  return bytes;
}

/// Takes the bytes of one event as they are serialized, and writes them as lines.
class LineEncoder final : public std::streambuf {
 public:
  explicit LineEncoder(const std::function<void(std::string_view)>& write) : write_(write) {}

  /// Writes the remaining lines. Call it after the event's last byte.
  void finish() {
    end_line(has_parts_ ? LineType::kLastPart : LineType::kWholeEvent);
    write_(unwritten_lines_);
  }

 protected:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    Bytes rest(data, static_cast<size_t>(size));
    while (!rest.empty()) {
      // A full line ends only when more bytes come, since it might otherwise be the last.
      if (line_bytes_.size() == kEventBytesPerLine) end_part();
      const Bytes taken = rest.substr(0, kEventBytesPerLine - line_bytes_.size());
      line_bytes_ += taken;
      rest.remove_prefix(taken.size());
    }
    return size;
  }

 private:
  void end_line(LineType type) {
    unwritten_lines_ +=
        fmt::format("{}{}{}\n", kEventMarker, static_cast<char>(type), to_base64(line_bytes_));
    line_bytes_.clear();
  }

  void end_part() {
    end_line(LineType::kPart);
    has_parts_ = true;
    if (unwritten_lines_.size() < kBytesPerWrite) return;
    write_(unwritten_lines_);
    unwritten_lines_.clear();
  }

  const std::function<void(std::string_view)>& write_;
  std::string line_bytes_;  ///< The event's bytes for the current line, not yet in base64.
  std::string unwritten_lines_;
  bool has_parts_ = false;
};

/// One line of an event, decoded.
struct EventLine {
  LineType type;
  std::string bytes;
};

/// Nothing for a line of other text.
std::optional<EventLine> parse_event_line(std::string_view line) {
  const size_t marker = line.find(kEventMarker);
  if (marker == std::string_view::npos) return std::nullopt;
  const std::string_view after_marker = line.substr(marker + kEventMarker.size());
  const bool has_bytes = after_marker.size() > sizeof(LineType);
  if (!has_bytes) return std::nullopt;
  return EventLine{.type = static_cast<LineType>(after_marker.front()),
                   .bytes = from_base64(after_marker.substr(sizeof(LineType)))};
}

}  // namespace

void encode_event(const Event& event, const std::function<void(std::string_view lines)>& write) {
  LineEncoder encoder(write);
  pack_into(encoder, event);
  encoder.finish();
}

std::string encode_event(const Event& event) {
  std::string all_lines;
  encode_event(event, [&](std::string_view lines) { all_lines += lines; });
  return all_lines;
}

std::string encode_shared_event(const Event& event) {
  std::string blocks;
  // The blanks go before the marker, where the decoder ignores them. The newline is a block's last byte.
  for (const auto& line : split(encode_event(event), "\n"))
    blocks += fmt::format("{:>{}}\n", line, kLauncherBlockBytes - 1);
  return blocks;
}

std::vector<Event> EventDecoder::take(std::string& stream, std::string& other_text) {
  const size_t last_newline = stream.rfind('\n');
  if (last_newline == std::string::npos) return {};
  const std::string complete_lines = stream.substr(0, last_newline + 1);
  stream.erase(0, complete_lines.size());

  std::vector<Event> events;
  for (const std::string& text : split(complete_lines, "\r\n")) {
    std::optional<EventLine> line = parse_event_line(text);
    if (!line) {
      other_text += text + "\n";
    } else if (line->type == LineType::kWholeEvent) {
      events.push_back(unpack<Event>(std::move(line->bytes)));
    } else if (line->type == LineType::kPart) {
      parts_ += line->bytes;
    } else {
      std::string bytes = std::exchange(parts_, {});
      bytes += line->bytes;
      events.push_back(unpack<Event>(std::move(bytes)));
    }
  }
  return events;
}

}  // namespace feedbench

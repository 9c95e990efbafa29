#include "trace/file.hpp"

#include <fmt/format.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"

namespace feedbench::trace {
namespace {

constexpr std::string_view kMagic = "feedbench trace\n";
constexpr size_t kHeaderBytes = kMagic.size() + sizeof kTraceVersion;
/// The payload's length and its CRC-32.
constexpr size_t kBlockHeaderBytes = 2 * sizeof(uint32_t);
constexpr size_t kLargestPayload = 64 * kKiB;
/// Set in an event's first byte, beside its kind, if it has a text.
constexpr unsigned kHasText = 0x80;

uint32_t checksum_of(Bytes bytes) {
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

// Seven bits to a byte, the lowest first. The top bit says that more follow.
constexpr unsigned kBitsPerByte = 7;
constexpr unsigned kMoreFollow = 0x80;

void append_number(std::string& out, uint64_t number) {
  for (; number >= kMoreFollow; number >>= kBitsPerByte) out += static_cast<char>(number | kMoreFollow);
  out += static_cast<char>(number);
}

/// Makes differences near 0 small on both sides: 0, -1, 1, -2 become 0, 1, 2, 3.
uint64_t zigzag(uint64_t difference) { return (difference << 1U) ^ (0 - (difference >> 63U)); }
uint64_t from_zigzag(uint64_t number) { return (number >> 1U) ^ (0 - (number & 1U)); }

/// Takes a payload apart. Past its end it gives zeros, and is no longer sound.
class PayloadCursor {
 public:
  explicit PayloadCursor(Bytes payload) : rest_(payload) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool is_sound() const { return is_sound_; }

  Bytes take(uint64_t count) {
    if (count > rest_.size()) is_sound_ = false;
    const Bytes taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  unsigned take_byte() {
    const Bytes byte = take(1);
    return byte.empty() ? 0 : static_cast<unsigned char>(byte[0]);
  }

  uint64_t take_number() {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += kBitsPerByte) {
      const uint64_t byte = take_byte();
      number |= (byte & ~uint64_t{kMoreFollow}) << shift;
      if (byte < kMoreFollow) return number;
    }
    is_sound_ = false;
    return 0;
  }

 private:
  Bytes rest_;
  bool is_sound_ = true;
};

/// Up to `count` bytes, and fewer only at the file's end.
std::string read_bytes(std::ifstream& file, size_t count, const std::string& path) {
  std::string bytes(count, '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(count));
  if (file.bad()) throw system_failure("read", path);
  bytes.resize(file.gcount());
  return bytes;
}

/// Opens a trace, and reads its header.
std::ifstream open_trace(const std::string& path) {
  constexpr const char* kFix = "name a file that `feedbench record` has written";
  if (!path_exists(path)) throw missing_data("there is no trace " + path, kFix);
  // A trace is read twice, which a pipe does not allow.
  if (!std::filesystem::is_regular_file(path)) throw usage_error(path + " is no plain file", kFix);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw system_failure("open", path);
  const std::string header = read_bytes(file, kHeaderBytes, path);
  if (header.size() < kHeaderBytes || !header.starts_with(kMagic))
    throw usage_error(path + (header.empty() ? " is empty" : " is no trace"), kFix);
  const auto version = load<uint32_t>(header, kMagic.size());
  if (version != kTraceVersion) {
    throw failure(ErrorCode::kUnsupported,
                  fmt::format("{} has the format version {}, and this feedbench reads version {}", path,
                              version, kTraceVersion),
                  "use the feedbench that recorded it");
  }
  return file;
}

}  // namespace

std::string trace_header() {
  std::string header(kMagic);
  append(header, kTraceVersion);
  return header;
}

bool is_trace(const std::string& path) { return read_file(path, kMagic.size()) == kMagic; }

std::string trace_of_rank(const std::string& path, uint64_t rank) {
  return rank == 0 ? path : fmt::format("{}.rank{}", path, rank);
}

void BlockEncoder::add(const Event& event) {
  const auto kind = static_cast<unsigned>(event.kind);
  const auto& [first, second, third, fourth] = event.values;
  const BlockState::Numbers numbers{event.process, event.thread, event.start, event.duration,
                                    first,         second,       third,       fourth};
  BlockState::Numbers& latest = state_.latest_of_kind[kind];
  unsigned changed = 0;
  for (size_t field = 0; field < numbers.size(); ++field) {
    if (numbers[field] != latest[field]) changed |= 1U << field;
  }
  events_ += static_cast<char>(event.text.empty() ? kind : kind | kHasText);
  events_ += static_cast<char>(changed);
  for (size_t field = 0; field < numbers.size(); ++field) {
    if (numbers[field] != latest[field]) append_number(events_, zigzag(numbers[field] - latest[field]));
  }
  latest = numbers;
  if (event.text.empty()) return;

  const size_t shared = std::ranges::mismatch(event.text, state_.latest_text).in1 - event.text.begin();
  append_number(events_, shared);
  append_number(events_, event.text.size() - shared);
  events_ += event.text.substr(shared);
  state_.latest_text = event.text;
}

bool BlockEncoder::is_full() const {
  constexpr size_t kLongestEvent = kLongestText + 128;
  return events_.size() + kLongestEvent > kLargestPayload;
}

std::string BlockEncoder::take_block() {
  if (events_.empty()) return {};
  std::string block;
  append(block, static_cast<uint32_t>(events_.size()));
  append(block, checksum_of(events_));
  block += events_;
  events_.clear();
  state_ = {};
  return block;
}

bool decode_block(Bytes payload, const EventVisitor& visit) {
  BlockState state;
  PayloadCursor cursor(payload);
  while (!cursor.at_end()) {
    const unsigned first_byte = cursor.take_byte();
    const unsigned kind = first_byte & ~kHasText;
    if (kind >= kEventKinds) return false;
    BlockState::Numbers& numbers = state.latest_of_kind[kind];
    const unsigned changed = cursor.take_byte();
    for (size_t field = 0; field < numbers.size(); ++field) {
      if ((changed >> field & 1U) != 0) numbers[field] += from_zigzag(cursor.take_number());
    }
    const bool has_text = (first_byte & kHasText) != 0;
    if (has_text) {
      const uint64_t shared = cursor.take_number();
      if (shared > state.latest_text.size()) return false;
      state.latest_text.resize(shared);
      state.latest_text += cursor.take(cursor.take_number());
    }
    if (!cursor.is_sound() || state.latest_text.size() > kLongestText) return false;
    const auto& [process, thread, start, duration, first, second, third, fourth] = numbers;
    visit({.kind = static_cast<EventKind>(kind),
           .process = static_cast<uint32_t>(process),
           .thread = static_cast<uint32_t>(thread),
           .start = start,
           .duration = duration,
           .values = {first, second, third, fourth},
           .text = has_text ? Bytes(state.latest_text) : Bytes()});
  }
  return true;
}

TraceExtent read_trace(const std::string& path, const EventVisitor& visit, uint64_t most_bytes) {
  std::ifstream file = open_trace(path);
  TraceExtent extent{.file_bytes = std::filesystem::file_size(path), .sound_bytes = kHeaderBytes};
  const uint64_t end = std::min(extent.file_bytes, most_bytes);
  while (extent.sound_bytes + kBlockHeaderBytes <= end) {
    const std::string header = read_bytes(file, kBlockHeaderBytes, path);
    if (header.size() < kBlockHeaderBytes) break;
    const auto length = load<uint32_t>(header);
    extent.is_damaged = length == 0 || length > kLargestPayload;
    if (extent.is_damaged || extent.sound_bytes + kBlockHeaderBytes + length > end) break;

    const std::string payload = read_bytes(file, length, path);
    extent.is_damaged = checksum_of(payload) != load<uint32_t>(header, sizeof length);
    if (!extent.is_damaged) extent.is_damaged = !decode_block(payload, visit);
    if (extent.is_damaged) break;
    extent.sound_bytes += kBlockHeaderBytes + length;
  }
  return extent;
}

}  // namespace feedbench::trace

#pragma once

// A trace as it is stored. docs/trace-format.md describes the bytes.

#include <functional>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "trace/event.hpp"

namespace feedbench::trace {

/// The newest version of the format, and the one that is written.
constexpr uint32_t kTraceVersion = 1;

/// What a trace starts with, before its blocks.
std::string trace_header();
/// Whether a file starts as a trace of any version does.
bool is_trace(const std::string& path);
/// Where the recorder of a rank writes, when a launcher has started one on each: `path` itself for rank 0.
std::string trace_of_rank(const std::string& path, uint64_t rank);

/// What the events of a block are stored as differences from.
struct BlockState {
  /// The process, thread, start, duration and values.
  using Numbers = std::array<uint64_t, 8>;

  std::array<Numbers, kEventKinds> latest_of_kind{};
  std::string latest_text;
};

/// Turns events into blocks, each of which can be checked and read by itself. One thread uses it.
class BlockEncoder {
 public:
  /// The event's kind must be below `kEventKinds`, and its text no longer than `kLongestText`.
  void add(const Event& event);
  /// Whether the block must be taken before another event is added.
  [[nodiscard]] bool is_full() const;
  /// The bytes of the block so far, or none if it has no event. The next event begins a new block.
  std::string take_block();

 private:
  BlockState state_;
  std::string events_;
};

/// Gets each event, whose text lasts only for the call.
using EventVisitor = std::function<void(const Event&)>;

/// Visits the events in a block's payload. Returns false, having visited those before it, at one that is not
/// sound.
bool decode_block(Bytes payload, const EventVisitor& visit);

/// How far a trace could be read.
struct TraceExtent {
  uint64_t file_bytes = 0;
  uint64_t sound_bytes = 0;  ///< From the file's start to the end of the last block that was visited.
  bool is_damaged = false;   ///< What follows is wrong, and not merely cut short.
};

/// Visits a trace's events in order, up to the first block that is cut short or damaged or that ends after
/// `most_bytes`. It holds one block in memory. Throws a usage error for a file that cannot be read or is no
/// trace, and `kUnsupported` for a later version.
TraceExtent read_trace(const std::string& path, const EventVisitor& visit, uint64_t most_bytes = UINT64_MAX);

}  // namespace feedbench::trace

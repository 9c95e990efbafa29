#pragma once

// What a trace says of a job. The preloaded library includes this too, so it may need no library to link.
// docs/trace-format.md describes the same events, and stored traces depend on every number here.

#include <array>
#include <cstdint>
#include <string_view>

namespace feedbench::trace {

/// The kinds of event. Each names the struct of its values, and what its text is.
enum class EventKind : uint8_t {
  kNone = 0,
  kRecording = 1,   ///< `Recording`. The first event.
  kEnd = 2,         ///< `Ending`. The last event of a trace that is whole.
  kLost = 3,        ///< `Loss`.
  kProcess = 4,     ///< `ProcessStart`, after a fork or an exec. The text is the program's path.
  kUnrecorded = 5,  ///< A process runs without the library. The text is the program's path.
  kOpen = 6,        ///< `Opening`. The text is the file's absolute path.
  kClose = 7,       ///< `OnFile`.
  kRead = 8,        ///< `Transfer`.
  kWrite = 9,       ///< `Transfer`.
  kSync = 10,       ///< `OnFile`.
  kMap = 11,        ///< `Transfer`, with the length of the mapping as its bytes.
  kAdvice = 12,     ///< `OnFile`, with the advice of posix_fadvise as its detail.
  kBuffered = 13,   ///< `OnFile`. The program reads it through a buffer of one block of the file system.
  kTfRecord = 14,   ///< `OnFile`, with the length of one of its first TFRecords as its detail.
  kStat = 15,       ///< `Outcome`. The text is the absolute path.
  kList = 16,       ///< `Listing`. The text is the folder's absolute path.
  kRename = 17,     ///< `Outcome`. The text is the old path, a zero byte, and the new path.
  kRemove = 18,     ///< `Outcome`. The text is the absolute path.
  kConnect = 19,    ///< `Connection`.
  kPass = 20,       ///< `Step`. A loader begins a pass over its data. The text is its settings, in JSON.
  kStep = 21,       ///< `Step`. The job has waited for a loader's next batch.
  kFetching = 22,   ///< `FetchStart`. A worker begins a batch.
  kFetched = 23,    ///< `Fetch`. A worker has made a batch, or found that its data has ended.
  kDropped = 24,    ///< `Step`. The job has let go of an iterator of tf.data.
};
/// Above the number of every kind, now and later.
constexpr unsigned kEventKinds = 64;

/// The most bytes of an event's text: two paths.
constexpr size_t kLongestText = 8192;

struct Recording {
  uint64_t unix_seconds = 0;
  uint64_t rank = 0;   ///< Where a launcher has started a recorder on each rank: this one's.
  uint64_t ranks = 0;  ///< The number of those recorders, or else 1.
};

enum class EndReason : uint8_t { kExit, kSignal, kDuration, kNoSpace };

struct Ending {
  uint64_t reason = 0;  ///< An `EndReason`.
  uint64_t status = 0;  ///< The job's exit status, or its signal.
};

struct Loss {
  uint64_t events =
      0;  ///< That are missing here, since the recorder fell behind or their process was killed.
};

struct ProcessStart {
  uint64_t parent = 0;
  uint64_t rank = 0;  ///< As a launcher's environment variable has it, or else 0.
};

/// The bits of `Opening::flags`.
enum OpenFlag : uint8_t {
  kOpenWrites = 1,
  kOpenAppends = 2,
  kOpenDirect = 4,
  kOpenInherited = 8,  ///< No open was seen: the descriptor is a copy, or has come through a fork or an exec.
};

struct Opening {
  uint64_t handle =
      0;  ///< Stands for this open file in later events, and is never used again. 0 for a failure.
  uint64_t size = 0;
  uint64_t block_size = 0;
  uint64_t flags = 0;
};

struct OnFile {
  uint64_t handle = 0;
  uint64_t detail = 0;
};

struct Transfer {
  uint64_t handle = 0;
  uint64_t offset = 0;
  uint64_t requested = 0;  ///< Bytes.
  uint64_t bytes = 0;      ///< That were moved. 0 at a file's end, and for a failure.
};

struct Outcome {
  uint64_t has_failed = 0;
};

struct Listing {
  uint64_t entries = 0;
};

struct Connection {
  uint64_t port = 0;
};

struct Step {
  uint64_t loader = 0;   ///< Equal for a loader's passes, and on all ranks.
  uint64_t samples = 0;  ///< In the batch. 0 when the loader has none left.
};

struct FetchStart {
  uint64_t loader = 0;        ///< 0 in a worker that was not forked. It is then an ancestor's latest.
  uint64_t first_sample = 0;  ///< The index of the batch's first sample, where samples have one.
};

struct Fetch {
  uint64_t samples = 0;    ///< That the worker has taken from the dataset, also if it drops them.
  uint64_t has_ended = 0;  ///< 1 if the worker's data has run out.
  uint64_t cpu_nanoseconds = 0;
  uint64_t page_faults = 0;
};

using EventValues = std::array<uint64_t, 4>;

/// An event's values, from the struct of its kind.
template <class Fields>
EventValues values_of(const Fields& fields) {
  static_assert(sizeof fields <= sizeof(EventValues));
  EventValues values{};
  __builtin_memcpy(values.data(), &fields, sizeof fields);
  return values;
}

/// One call of the job, or one fact about it.
struct Event {
  EventKind kind{};
  uint32_t process = 0;
  uint32_t thread = 0;
  uint64_t start = 0;     ///< In nanoseconds. In a trace they count from the start of the recording.
  uint64_t duration = 0;  ///< In nanoseconds.
  EventValues values{};
  std::string_view text;  ///< Whoever hands out the event says how long this lasts.

  [[nodiscard]] uint64_t end() const { return start + duration; }
  /// The values as the struct of this event's kind.
  template <class Fields>
  [[nodiscard]] Fields as() const {
    Fields fields;
    __builtin_memcpy(static_cast<void*>(&fields), values.data(), sizeof fields);
    return fields;
  }
};

}  // namespace feedbench::trace

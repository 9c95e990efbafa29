#pragma once

// The second pass over a job's traces. It keeps the calls on the dataset up to a limit, and from there on
// only counts its files. Times are in nanoseconds.

#include <span>

#include "distinct_sample.hpp"
#include "survey.hpp"

namespace feedbench::fit {

/// A read that has moved bytes.
struct Read {
  uint64_t offset = 0;
  uint64_t start = 0;
  uint32_t bytes = 0;  ///< Linux moves less than 2 GiB in a call.
  uint32_t requested = 0;
  float nanoseconds = 0;
  uint32_t batch = 0;  ///< The same for the reads of one fetch.

  [[nodiscard]] uint64_t end_offset() const { return offset + bytes; }
};

/// Reads of which each begins where the last has ended, within one fetch or across all.
using Run = std::span<const Read>;
inline uint64_t bytes_in(Run run) { return run.back().end_offset() - run.front().offset; }

/// A file of the dataset, from an open to its close.
struct Visit {
  uint64_t file = 0;  ///< The hash of its path.
  std::string ending;
  uint64_t size = 0;  ///< At least 1, and as far as any read has reached.
  uint64_t block_size = 0;
  uint64_t rank = 0;
  uint64_t thread = 0;
  bool is_main_thread = false;
  uint64_t opened = 0;
  uint64_t last_use = 0;     ///< The end of its close, or else of its last read.
  uint64_t nanoseconds = 0;  ///< In its calls.
  uint32_t batch = 0;        ///< Of its first read.
  bool is_closed = false;
  bool is_buffered = false;
  bool is_direct = false;
  bool is_mapped = false;
  bool is_reopen = false;        ///< The thread's previous visit was to the same file.
  bool follows_by_name = false;  ///< Its name sorts after that of the thread's previous visit.
  std::vector<Read> reads;

  [[nodiscard]] double bytes() const { return sum_of(numbers_of(reads, &Read::bytes)); }
  [[nodiscard]] std::vector<Run> runs() const;
};
using Visits = std::vector<const Visit*>;

/// Splits reads into runs. With `by_batch`, no run goes on into the next fetch.
std::vector<Run> runs_in(std::span<const Read> reads, bool by_batch);

/// A worker's fetch or, for a loader that marks none, what was read during a step.
struct Batch {
  uint32_t lane = 0;    ///< The same for one worker's batches in one pass.
  uint32_t worker = 0;  ///< Its process. Workers are started in their order.
  bool has_ended = false;
  double samples = 0;
  double bytes = 0;  ///< Of the dataset's main group.
  double first_sample = 0;
  double nanoseconds = 0;
  double call_nanoseconds = 0;  ///< In calls on files other than the system's.
  double cpu_nanoseconds = 0;
  double page_faults = 0;
};

/// The job's wait for a batch of the training loader.
struct Wait {
  uint64_t process = 0;
  Span time;
  uint64_t samples = 0;  ///< 0 at the end of a pass.
  /// Since its last wait, the process has begun a pass or has used another loader.
  bool follows_other_work = false;
  bool was_ready = false;  ///< The loader marks its fetches, and none has ended during the wait.
};

/// A file that may be part of a checkpoint.
struct WrittenFile {
  size_t part = 0;
  uint64_t writer = 0;  ///< The process.
  uint64_t name = 0;    ///< The hash of its path, after any rename.
  double bytes = 0;
  Span time;
  bool is_synced = false;
  bool is_removed = false;
  /// Where training stood at its open, and at its close: the steps of a rank, and the bytes of the part.
  double steps_before = 0;
  double steps_after = 0;
  double dataset_bytes_before = 0;
  double dataset_bytes_after = 0;
};

/// What the job did in one slice of the recording.
struct Slice {
  double dataset_bytes = 0;
  double other_bytes = 0;
  double written_bytes = 0;
  double opens = 0;
  double stats = 0;
};

struct Observation {
  /// For each group of `Survey::dataset`, in the order of their first reads.
  std::vector<std::vector<Visit>> visits;
  bool is_cut_off = false;  ///< The limit has been reached, so the visits and batches are only the first.
  DistinctSample files;     ///< Of the main group, in the whole recording.
  DistinctSample folders;
  Numbers record_lengths;  ///< Of some TFRecords of the main group.
  double stats = 0;        ///< By readers, of names like the dataset's.
  double advice_calls = 0;
  std::vector<Batch> batches;
  std::vector<Wait> waits;
  std::vector<WrittenFile> written_files;
  std::vector<Slice> timeline;
  /// Below 1 for a job that has its data in memory after that share of its batches. `batches` are then only
  /// those.
  double share_of_batches_reading = 1;

  /// Finds that share.
  void drop_cached_batches();
};

/// The survey must have found a dataset. Throws what `read_trace` throws.
Observation observe_traces(const Survey& survey);

}  // namespace feedbench::fit

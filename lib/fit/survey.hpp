#pragma once

// The first pass over a job's traces: totals, and the choice of the loader and the dataset.

#include <optional>
#include <set>
#include <vector>

#include "base/text.hpp"
#include "job_state.hpp"
#include "trace/file.hpp"

namespace feedbench::fit {

/// One recorder's file.
struct TracePart {
  std::string path;
  trace::TraceExtent extent;
  std::optional<trace::Ending> ending;  ///< Nothing where the trace is not whole.
};

/// The files of a family, as far as they were read for one loader, or for none.
struct FileGroup {
  uint64_t loader = 0;
  Strings families;    ///< Several only where each sample is a file of any one of them.
  std::string folder;  ///< That holds all of them. It is for the user's eyes alone.
  double visits = 0;   ///< Opens that were followed by a read or a mapping.
  double bytes_read = 0;
  double bytes_mapped = 0;
  uint64_t first_time = 0;
  uint64_t last_time = 0;
  std::set<uint64_t> ranks;  ///< That have read them.

  /// Whether the job maps these files, and reads no more than their headers.
  [[nodiscard]] bool is_mapped() const { return bytes_mapped > 4 * bytes_read; }
};

enum class Framework : uint8_t { kPytorch, kTensorflow };

/// A loader as the Python hook has seen it. A setting is negative where it is not known, or tuned as it runs.
struct LoaderFacts {
  uint64_t id = 0;
  Framework framework{};
  bool is_iterable = false;
  int64_t workers = -1;
  int64_t prefetch = -1;         ///< Batches, of all workers.
  int64_t batch_size = -1;       ///< Only tf.data says.
  int64_t shuffle_buffer = -1;   ///< Likewise.
  int64_t map_calls = -1;        ///< Likewise.
  int64_t dataset_samples = -1;  ///< Only a dataset with an index says.

  /// The processes that have asked it for batches, each with the steps of its current pass.
  std::map<uint64_t, double> trainers;
  double longest_pass = 0;  ///< In steps of one of them.
  double passes = 0;        ///< This and the rest are sums over those processes.
  double finished_passes = 0;
  double steps = 0;
  double samples = 0;
  uint64_t first_time = 0;
  uint64_t last_time = 0;
};

struct Survey {
  std::vector<TracePart> parts;
  uint64_t missing_parts = 0;
  uint64_t nanoseconds = 0;  ///< Of the longest part.
  std::array<uint64_t, trace::kEventKinds> events_by_kind{};
  uint64_t lost_events = 0;
  std::vector<FileGroup> groups;
  std::vector<LoaderFacts> loaders;
  double system_bytes_read = 0;
  double bytes_written = 0;  ///< To other than system files.
  /// Files of some size that were opened for reading, and closed without a read or a mapping.
  double unread_opens = 0;
  uint64_t most_listed_entries = 0;  ///< Of one folder that is no system's.
  std::set<std::string> unrecorded_programs;

  /// The loader that feeds the training, if the hook has seen one.
  std::optional<LoaderFacts> loader;
  /// The group that has most of the dataset's bytes first, and then those that are read along with it. Empty
  /// where the job has read no dataset.
  std::vector<FileGroup> dataset;

  [[nodiscard]] uint64_t count_of(EventKind kind) const { return events_by_kind[static_cast<size_t>(kind)]; }
  /// Of all files but the system's.
  [[nodiscard]] double bytes_read() const;
  /// Whether the job's own end, with the status 0, was recorded on every rank.
  [[nodiscard]] bool has_seen_whole_job() const;
};

/// Throws what `read_trace` throws.
Survey survey_traces(const std::string& path);

/// Tells a process or thread of one part from those of the others.
constexpr uint64_t id_in_job(size_t part, uint32_t id) { return (uint64_t{part} << 32U) | id; }

/// Whether a file that is mapped and not read is memory that processes share, and no data.
bool is_shared_memory(const OpenFile& file);

}  // namespace feedbench::fit

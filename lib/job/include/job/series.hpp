#pragma once

// Work that takes several jobs, one after another.
#pragma once

#include "job/job.hpp"

namespace feedbench {

/// Launches a job on `job.ranks` ranks, and waits for it.
using Launch = std::function<Outcome(const Job& job, const RecorderOptions& recording)>;

/// Makes a whole result in `recording.folder`: the warm-up, seeds and cache clearing that the job's edition
/// asks for, and `runs` runs. Stops at the first that fails, and returns the exit status.
int run_series(Job job, RecorderOptions recording, uint64_t runs, const Launch& launch);

struct Probe {
  uint64_t accelerators = 0;
  uint64_t read_threads = 0;
  uint64_t steps = 0;
  double au = 0;
  double mib_per_second = 0;
  bool passed = false;
  bool steady = false;
  std::string bottleneck;
  std::string folder;  ///< Only a confirming run has one.
};

struct SearchOptions {
  uint64_t hosts = 1;
  uint64_t most = 0;  ///< Accelerators; 0 is no limit.
  double probe_seconds = 0;
  bool tune_read_threads = false;
  std::string folder;
};

struct Search {
  std::vector<Probe> probes;
  std::vector<Probe> confirmations;
  uint64_t max_accelerators = 0;
  uint64_t read_threads = 0;
  std::string limited_by;  ///< A bottleneck, "dataset_size" or "max_accelerators".
  double client_memory_gib = 0;
  int status = 0;  ///< Of the job that failed, if one did. The search has then found nothing.
};

/// Searches for the most accelerators that meet the AU target, in steps of one a host. `tell` hears of each
/// probe and each confirming run as it ends.
Search find_max(const Job& job, const SearchOptions& options, const Launch& launch,
                const std::function<void(const Probe&)>& tell);

}  // namespace feedbench

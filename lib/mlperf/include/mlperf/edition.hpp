#pragma once

#include <map>
#include <string>

#include "bench/job.hpp"

namespace feedbench {

/// One edition of the MLPerf Storage rules, from configs/rules/.
struct Edition {
  std::string name;
  Strings workloads;
  Strings closed;                             ///< The keys that a closed run may change,
  std::map<std::string, Strings> closed_for;  ///< more of them by model or for "all",
  Strings open;                               ///< and those that an open run may change as well.
  uint64_t most_closed_prefetch = 0;
  uint64_t warm_up_runs = 0;
  uint64_t runs = 0;
  bool seed_changes = false;
  bool gaps_shorter_than_runs = false;   ///< Each pause between two runs must be shorter than the first.
  double most_seconds_before_loads = 0;  ///< From the last save of checkpoints; 0 is no limit.
  CacheClearing clear_caches = CacheClearing::kNever;
};

/// The edition of that name or, with no name, the oldest that has the workload. Throws a usage error for an
/// unknown name.
Edition find_edition(const std::string& name, const std::string& workload);

}  // namespace feedbench

#pragma once

// The checks before a job. Those that take a Rank run on every rank, and fail on all.

#include "job/execute.hpp"

namespace feedbench {

/// Whether each host allows the threads, open files and memory that its ranks will need. Warns of CPU
/// binding.
void check_limits(const Workload& workload, const Rank& rank);

/// Whether every host sees the same dataset. Returns, on rank 0, whether they also share one copy of it.
std::optional<bool> check_same_dataset(const Workload& workload, const Catalog& catalog, Storage& storage,
                                       const Mount& mount, const Rank& rank);

/// On rank 0: says whether the run would count under the rules, and refuses one that must and would not.
void check_rules(const Job& job, const Joined& world, EventSink& events);

/// Throws when `what` would not fit in the folder.
void check_space(const std::string& folder, double bytes, uint64_t files, std::string_view what);

}  // namespace feedbench

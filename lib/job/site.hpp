#pragma once

// What happens on each host between timed phases. None of it can count as a stall.

#include "job/execute.hpp"

namespace feedbench {

/// Runs the job's site command once on each host, if it has one. Its failure fails the job.
void run_site_command(const Job& job, Cluster& cluster, const Placement& placement,
                      const std::map<std::string, std::string>& variables);

/// Runs that command and clears caches, as the job asks. Returns, on each host's first rank, how they were
/// cleared.
std::string prepare_epoch(const Job& job, const Training& training, uint64_t epoch);

}  // namespace feedbench

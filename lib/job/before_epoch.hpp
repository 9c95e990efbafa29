#pragma once

#include "job/execute.hpp"

namespace feedbench {

/// Runs the site's own command and clears caches, on each host, as the job asks. Neither is timed or can
/// stall. Returns, on each host's first rank, how its caches were cleared.
std::string prepare_epoch(const Job& job, const Training& training, uint64_t epoch);

}  // namespace feedbench

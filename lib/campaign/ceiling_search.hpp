#pragma once

// The first stage of a search. Each rank brings its own readers, so a few ranks may not fill the storage even
// flat out. The stage therefore adds ranks until they read no more.

#include "search_jobs.hpp"

namespace feedbench {

/// Runs the flat-out trials, and records the ceiling. Returns the level at which the goal should just be met,
/// or nothing for a job without a ceiling. Throws `JobFailed`.
std::optional<uint64_t> find_ceiling(SearchJobs& jobs);

}  // namespace feedbench

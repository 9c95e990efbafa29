#pragma once

// Whether a search has passed, and what held it back. All of it is pure.

#include "bench/summary.hpp"
#include "search_phase.hpp"

namespace feedbench::vector_search {

/// Nothing without a target.
std::optional<Goal> goal_of(const SearchSettings& settings);
/// Whether the queries have missed the target, or have fallen behind their rate.
bool falls_short(const SearchOutcome& outcome, const SearchSettings& settings);
/// The verdict on a run that has its search, and may have an idle probe.
Verdict judge_search(const Run& run, const SearchSettings& settings, const SearchModel& model);

}  // namespace feedbench::vector_search

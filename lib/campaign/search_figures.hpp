#pragma once

// What the goal's figure in a run tells a search. All of it is pure.

#include "bench/search_guide.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// The factor from one trial's level to the next, while no trial has shown where the limit is.
constexpr uint64_t kGrowthFactor = 4;

/// Whether a complete run counts as passed. `shortening` is empty for a run of full length.
bool has_passed(const Goal& goal, const Summary& summary, const Trial& shortening);

/// Whether the figures of two runs that have failed, the later at twice the load, give reason to double
/// again.
bool has_gained(const Goal& goal, double earlier_value, double later_value);

/// An estimate of the load at which the goal is just met, over that of a run with this figure. It may be
/// infinite.
double load_factor_to_goal(const Goal& goal, double value);

}  // namespace feedbench

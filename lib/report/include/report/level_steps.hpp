#pragma once

// Finds the nights at which a figure moved to another level.

#include <vector>

#include "report/ratio.hpp"

namespace feedbench {

/// A move of a figure that is too large to be chance.
struct LevelStep {
  size_t night = 0;   ///< The position of the first night at the new level.
  double before = 0;  ///< The mean of the nights since the step before it.
  double after = 0;   ///< The mean of the nights up to the next step.
  Ratio ratio;        ///< `after` over `before`.
};

/// The steps in a figure's history, in order. Each of the `nights` has the values of its runs, and at least
/// one. A step's ratio is further from 1 than `least_spread`, and than the noise at all levels allows.
///
/// Its spread is wider than that of `ratio_of`, since every night gets the chance to be a step: noise alone
/// marks one in about 1 of 100 histories of 30 nights. Fewer than four values have no step.
std::vector<LevelStep> find_level_steps(const std::vector<std::vector<double>>& nights, double least_spread);

}  // namespace feedbench

#pragma once

// Whether two sets of runs differ by more than chance. Comparisons, trends and sweeps all judge by this.

#include <optional>
#include <span>

namespace feedbench {

/// The mean of a figure over some runs, against its mean over others.
struct Ratio {
  double value = 0;
  /// How far from 1 chance alone might put the ratio: in 19 cases out of 20 by Welch's t-test or, if that is
  /// less, as far as the two sides' runs would still overlap. Nothing unless both sides have at least two
  /// runs.
  std::optional<double> spread;

  /// Whether the spread is known, and the ratio is further from 1 than that.
  [[nodiscard]] bool is_beyond_spread() const;
};

/// The ratio of the mean of `values` to that of `baseline`. A spread that is known is at least
/// `least_spread`, since a few runs in a row may agree more closely than the runs of two days do. Nothing if
/// either side has no value, or the baseline's mean is not above 0.
std::optional<Ratio> ratio_of(std::span<const double> values, std::span<const double> baseline,
                              double least_spread);

}  // namespace feedbench

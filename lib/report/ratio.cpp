#include "report/ratio.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "stats/steps.hpp"

namespace feedbench {
namespace {

/// The value that Student's t exceeds, on either side, with a chance of 5%.
double critical_t(double degrees_of_freedom) {
  constexpr std::array kFromOneDegree{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228};
  if (degrees_of_freedom >= kFromOneDegree.size()) {
    // Within 1% of the true value.
    constexpr double kOfNormalDistribution = 1.96;
    constexpr double kCorrection = 2.68;
    return kOfNormalDistribution + (kCorrection / degrees_of_freedom);
  }
  const double place = std::max(degrees_of_freedom - 1, 0.0);
  const auto below = static_cast<size_t>(place);
  return std::lerp(kFromOneDegree.at(below), kFromOneDegree.at(below + 1), place - std::floor(place));
}

double degrees_of_freedom_of(std::span<const double> values) {
  return static_cast<double>(values.size() - 1);
}

double variance_of_mean(std::span<const double> values) {
  return std::pow(spread_of(values).stdev, 2) / degrees_of_freedom_of(values);
}

/// Half the width of the 95% interval for the difference of the two means.
double welch_half_width(std::span<const double> first, std::span<const double> second) {
  const double first_variance = variance_of_mean(first);
  const double second_variance = variance_of_mean(second);
  const double variance = first_variance + second_variance;
  if (variance == 0) return 0;
  const double first_term = std::pow(first_variance / variance, 2) / degrees_of_freedom_of(first);
  const double second_term = std::pow(second_variance / variance, 2) / degrees_of_freedom_of(second);
  return critical_t(1 / (first_term + second_term)) * std::sqrt(variance);
}

/// The difference of the two means from which the two sides no longer overlap. One run that is far out widens
/// Welch's interval on both sides, although it may only add to the difference.
double overlap_width(std::span<const double> first, std::span<const double> second) {
  if (spread_of(first).mean < spread_of(second).mean) std::swap(first, second);
  const double reach_down = spread_of(first).mean - std::ranges::min(first);
  const double reach_up = std::ranges::max(second) - spread_of(second).mean;
  // Three runs a side part in one given way by chance once in 20 times, and two runs once in 6.
  constexpr double kMarginForTwoRuns = 3;
  return (reach_down + reach_up) * (std::min(first.size(), second.size()) > 2 ? 1 : kMarginForTwoRuns);
}

}  // namespace

bool Ratio::is_beyond_spread() const { return spread && std::abs(value - 1) > *spread; }

std::optional<Ratio> ratio_of(std::span<const double> values, std::span<const double> baseline,
                              double least_spread) {
  const double baseline_mean = spread_of(baseline).mean;
  if (values.empty() || baseline_mean <= 0) return std::nullopt;
  Ratio ratio{.value = spread_of(values).mean / baseline_mean};
  if (values.size() < 2 || baseline.size() < 2) return ratio;
  const double by_welch = std::max(welch_half_width(values, baseline) / baseline_mean, least_spread);
  const double by_overlap = (overlap_width(values, baseline) / baseline_mean) + least_spread;
  ratio.spread = std::min(by_welch, by_overlap);
  return ratio;
}

}  // namespace feedbench

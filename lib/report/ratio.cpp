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

}  // namespace

bool Ratio::is_beyond_spread() const { return spread && std::abs(value - 1) > *spread; }

std::optional<Ratio> ratio_of(std::span<const double> values, std::span<const double> baseline,
                              double least_spread) {
  const double baseline_mean = spread_of(baseline).mean;
  if (values.empty() || baseline_mean <= 0) return std::nullopt;
  Ratio ratio{.value = spread_of(values).mean / baseline_mean};
  if (values.size() > 1 && baseline.size() > 1)
    ratio.spread = std::max(welch_half_width(values, baseline) / baseline_mean, least_spread);
  return ratio;
}

}  // namespace feedbench

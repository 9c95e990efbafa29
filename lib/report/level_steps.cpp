// The history is first cut wherever a cut explains most. Then the weakest cut is taken back, again and again,
// until all that are left stand out from the noise. Testing each cut as it is made would not do: a dip and
// its recovery each look like noise to the other.

#include "report/level_steps.hpp"

#include <algorithm>
#include <cmath>

#include "stats/steps.hpp"

namespace feedbench {
namespace {

/// From this many nights on, each counts as one sample. Its runs share whatever was different that night, and
/// so understate the noise. A shorter history has only its runs to tell the noise by.
constexpr size_t kNightsThatShowNoise = 8;
constexpr size_t kMostCuts = 24;
constexpr size_t kNightsPerCut = 5;

/// The value that Student's t exceeds, on either side, with a chance of 1 in 16,000, approximately.
double rare_t(double degrees_of_freedom) {
  constexpr double kOfNormalDistribution = 4;
  const double exponent =
      std::pow(kOfNormalDistribution, 2) * (degrees_of_freedom - 1.5) / std::pow(degrees_of_freedom - 1, 2);
  return std::sqrt(degrees_of_freedom * std::expm1(exponent));
}

/// A history that is cut into levels. Noise grows with a figure, so it is measured on the logarithms.
class Levels {
 public:
  explicit Levels(const std::vector<std::vector<double>>& nights) : bounds_{0, nights.size()} {
    for (const std::vector<double>& values : nights) {
      means_.push_back(spread_of(values).mean);
      Sums sums = sums_.back();
      if (nights.size() >= kNightsThatShowNoise) {
        sums.add(means_.back());
      } else {
        for (const double value : values) sums.add(value);
      }
      sums_.push_back(sums);
    }
  }

  /// Makes the cut that explains most. Some level must have two nights.
  void cut() {
    size_t best = 0;
    double best_gain = -1;
    for (size_t level = 0; level + 1 < bounds_.size(); ++level) {
      const size_t begin = bounds_[level];
      const size_t end = bounds_[level + 1];
      for (size_t night = begin + 1; night < end; ++night) {
        const double gain = squares(begin, end) - squares(begin, night) - squares(night, end);
        if (gain <= best_gain) continue;
        best_gain = gain;
        best = night;
      }
    }
    bounds_.insert(std::ranges::upper_bound(bounds_, best), best);
  }

  void take_back(size_t night) { std::erase(bounds_, night); }

  /// The samples, less one for each level's mean.
  [[nodiscard]] double degrees_of_freedom() const {
    return sums_.back().count - static_cast<double>(bounds_.size() - 1);
  }

  /// A step for each cut. There must be at least two `degrees_of_freedom`.
  [[nodiscard]] std::vector<LevelStep> steps(double least_spread) const {
    double unexplained = 0;
    for (size_t i = 1; i < bounds_.size(); ++i) unexplained += squares(bounds_[i - 1], bounds_[i]);
    const double noise = rare_t(degrees_of_freedom()) * std::sqrt(unexplained / degrees_of_freedom());
    std::vector<LevelStep> steps;
    for (size_t i = 1; i + 1 < bounds_.size(); ++i) {
      const size_t begin = bounds_[i - 1];
      const size_t night = bounds_[i];
      const size_t end = bounds_[i + 1];
      const std::span<const double> before = std::span(means_).subspan(begin, night - begin);
      const std::span<const double> after = std::span(means_).subspan(night, end - night);
      Ratio ratio = ratio_of(after, before, least_spread).value_or(Ratio{.value = 1});
      const double width = noise * std::sqrt((1 / count(begin, night)) + (1 / count(night, end)));
      ratio.spread = std::max(std::abs(std::expm1(ratio.value < 1 ? -width : width)), least_spread);
      steps.push_back(
          {.night = night, .before = spread_of(before).mean, .after = spread_of(after).mean, .ratio = ratio});
    }
    return steps;
  }

 private:
  /// Over the logarithms of some samples.
  struct Sums {
    void add(double value) {
      constexpr double kInPlaceOfZero = 1e-9;
      const double logarithm = std::log(std::max(value, kInPlaceOfZero));
      count += 1;
      sum += logarithm;
      sum_of_squares += logarithm * logarithm;
    }

    double count = 0;
    double sum = 0;
    double sum_of_squares = 0;
  };

  [[nodiscard]] double count(size_t begin, size_t end) const { return sums_[end].count - sums_[begin].count; }

  /// The sum of the squared distances of those nights' samples from their mean.
  [[nodiscard]] double squares(size_t begin, size_t end) const {
    const double sum = sums_[end].sum - sums_[begin].sum;
    const double sum_of_squares = sums_[end].sum_of_squares - sums_[begin].sum_of_squares;
    return std::max(sum_of_squares - (sum * sum / count(begin, end)), 0.0);
  }

  std::vector<double> means_;                      ///< Of each night.
  std::vector<Sums> sums_ = std::vector<Sums>(1);  ///< Entry N covers the first N nights.
  std::vector<size_t> bounds_;  ///< The first night of each level, and then the number of nights.
};

/// How far a step lies from 1, in units of its spread.
double strength_of(const LevelStep& step) {
  return std::abs(step.ratio.value - 1) / step.ratio.spread.value_or(1);
}

}  // namespace

std::vector<LevelStep> find_level_steps(const std::vector<std::vector<double>>& nights, double least_spread) {
  constexpr double kLeastDegreesOfFreedom = 2;
  if (nights.size() < 2) return {};
  Levels levels(nights);
  const size_t cuts = std::min({(nights.size() / kNightsPerCut) + 1, kMostCuts, nights.size() - 1});
  for (size_t i = 0; i < cuts && levels.degrees_of_freedom() > kLeastDegreesOfFreedom; ++i) levels.cut();
  if (levels.degrees_of_freedom() < kLeastDegreesOfFreedom) return {};
  while (true) {
    std::vector<LevelStep> steps = levels.steps(least_spread);
    const auto weakest = std::ranges::min_element(steps, {}, strength_of);
    if (weakest == steps.end() || weakest->ratio.is_beyond_spread()) return steps;
    levels.take_back(weakest->night);
  }
}

}  // namespace feedbench

#include "search_model.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/bytes.hpp"

namespace feedbench::vector_search {
namespace {

// DiskANN's compute time, in seconds. That of a visit is a line through 4.6 us at 128 dimensions and 13 us at
// 1536.
constexpr double kSecondsPerSearch = 35e-6;
constexpr double kSecondsPerVisit = 3.84e-6;
constexpr double kSecondsPerVisitAndDimension = 5.97e-9;

/// Rounds `value` up or down by chance, so that its mean stays.
uint32_t rounded_by_chance(double value, Random& random) {
  return static_cast<uint32_t>(value + unit_fraction(random()));
}

/// How many rounds a search has more than its visits would fill, as a mean. Towards its end, fewer candidates
/// are left than the beam is wide.
double spare_rounds(double beam_width) { return 0.12 * (1 - (1 / beam_width)); }

/// The cache has the nodes that queries visit most, so each of them is about twice as likely to be visited
/// as another.
double miss_share_of(double cached_share) { return (1 - cached_share) / (1 + (1.1 * cached_share)); }

}  // namespace

SearchModel::SearchModel(const IndexShape& shape, const SearchSettings& settings)
    : beam_width_(static_cast<uint32_t>(settings.beam_width)),
      cached_share_(static_cast<double>(settings.cached_nodes) / static_cast<double>(shape.points)),
      miss_share_(miss_share_of(cached_share_)),
      seconds_per_search_(settings.compute_scale * kSecondsPerSearch),
      seconds_per_visit_(
          settings.compute_scale *
          (kSecondsPerVisit + (kSecondsPerVisitAndDimension * static_cast<double>(shape.dimension)))) {
  const auto points = static_cast<double>(shape.points_of(shape.segments - 1));
  const auto list = static_cast<double>(settings.search_list);
  const auto beam = static_cast<double>(settings.beam_width);
  const auto degree = static_cast<double>(shape.degree);

  // The rounds from the entry to the query's neighbourhood, in which the search then fills its list.
  const double approach = std::max(1.0, 1.63 * std::log(points / list) / std::log(degree));
  mean_visits_ = std::min(points, list + approach + ((beam - 1) * (approach - 0.74)));
  visits_deviation_ = std::hypot(1.55, 0.62 * beam) * std::sqrt(approach / 3.6);
  // No search visits fewer nodes than its list holds, or more than there are. The same bound on both sides
  // keeps the mean.
  most_visits_deviation_ = std::min(mean_visits_ - list, points - mean_visits_);

  cached_depth_ = std::log(std::max(cached_share_ * points, 1.0)) / std::log(degree);
  sum_means();
}

double SearchModel::exposure(uint32_t round) const {
  if (cached_share_ == 0) return 1;
  const double half_exposed_round = 1.5 + (1.06 * cached_depth_);
  const double rounds_of_rise = std::max(1.0, 0.73 * cached_depth_);
  return std::clamp(0.5 + ((round - half_exposed_round) / rounds_of_rise), 0.0, 1.0);
}

SearchPlan SearchModel::draw(Random& random) const {
  std::normal_distribution<double> deviation(0, visits_deviation_);
  const double visits =
      mean_visits_ + std::clamp(deviation(random), -most_visits_deviation_, most_visits_deviation_);
  SearchPlan plan{.visits = rounded_by_chance(visits, random)};
  const auto full_rounds = static_cast<uint32_t>(1 + divide_up(plan.visits - 1, beam_width_));
  plan.rounds = std::min(plan.visits, full_rounds + rounded_by_chance(spare_rounds(beam_width_), random));
  // Queries near the entry find more in the cache than others.
  const double spread =
      std::min({0.35 * std::sqrt(miss_share_ * (1 - miss_share_)), miss_share_, 1 - miss_share_});
  plan.miss_share = miss_share_ + (spread * ((2 * unit_fraction(random())) - 1));
  return plan;
}

void SearchModel::sum_means() {
  double visits_left = mean_visits_;
  for (uint32_t round = 1; visits_left > 0; ++round) {
    const double visits = std::min<double>(round == 1 ? 1 : beam_width_, visits_left);
    const double miss_chance = miss_share_ * exposure(round);
    mean_reads_ += visits * miss_chance;
    mean_rounds_ += 1 - std::pow(1 - miss_chance, visits);
    visits_left -= visits;
  }
}

}  // namespace feedbench::vector_search

#include "ceiling_search.hpp"

#include <algorithm>

#include "search_figures.hpp"

namespace feedbench {
namespace {

/// Rates that differ by a lower factor than this count as the same.
constexpr double kLeastRateGain = 1.05;
/// The first paced trial has at most this many times the ranks that have run flat out. A ceiling that a cache
/// has served would otherwise start more ranks than the clients can hold.
constexpr uint64_t kFurthestJump = 16;

/// Whether the storage was full: by the verdict, or since more ranks have read no more.
bool has_reached_ceiling(const Ceiling& latest, const std::optional<Ceiling>& with_fewer_ranks) {
  return latest.is_reached ||
         (with_fewer_ranks && latest.mib_per_second < kLeastRateGain * with_fewer_ranks->mib_per_second);
}

}  // namespace

std::optional<uint64_t> find_ceiling(SearchJobs& jobs) {
  std::optional<Ceiling>& best = jobs.record().ceiling;
  const double au_target = jobs.record().goal.threshold / 100;
  for (uint64_t level = 1;; level = std::min(level * kGrowthFactor, jobs.top_level())) {
    const std::optional<Ceiling> latest = jobs.run_flat_out(level);
    if (!latest) return std::nullopt;
    const bool is_reached = has_reached_ceiling(*latest, best);
    // Storage may deliver less under too many readers.
    Ceiling ceiling = best && best->mib_per_second > latest->mib_per_second ? *best : *latest;
    ceiling.is_reached = is_reached;
    best = ceiling;

    const double levels_fed = ceiling.accelerators / static_cast<double>(jobs.load_at(1));
    const bool could_not_pass = levels_fed < au_target * static_cast<double>(level);
    // The few readers of the first level can queue at the storage, and still leave it idle now and then.
    const bool may_rise = !is_reached || level == 1;
    if (may_rise && !could_not_pass && level < jobs.top_level()) continue;
    const auto furthest = static_cast<double>(kFurthestJump * level);
    return static_cast<uint64_t>(au_target > 0 ? std::min(levels_fed / au_target, furthest) : furthest);
  }
}

}  // namespace feedbench

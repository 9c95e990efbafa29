#include "carried_load.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

using Certainty = CarriedLoad::Certainty;

/// Where the load is the ranks, the goal's figure falls in proportion past the limit, so the throughput says
/// where that is.
void settle_ranks(CarriedLoad& load, uint64_t hosts, const Capacity& capacity, const Search& search) {
  uint64_t estimate = search.estimate.value_or(static_cast<uint64_t>(capacity.load));
  if (capacity.starved_ranks) estimate = std::min(estimate, *capacity.starved_ranks - 1);
  if (capacity.starves_a_lone_rank(hosts)) estimate = 0;
  if (load.failed) estimate = std::min(estimate, *load.failed - 1);
  load.maximum = std::max(estimate, load.passed);
  constexpr double kErrorOfCapacity = 1.1;
  const bool is_capacity_disproved = static_cast<double>(load.passed) > kErrorOfCapacity * capacity.load;
  load.may_be_higher = (capacity.may_be_higher || is_capacity_disproved) && !load.failed;
  const bool has_run_at_maximum = load.maximum > 0 ? load.passed == load.maximum : load.failed == 1;
  if (!has_run_at_maximum) return;
  load.certainty = search.record.maximum && load.maximum > 0 ? Certainty::kConfirmed : Certainty::kProbed;
}

/// A latency may miss its target far below the capacity, so only a run that has passed shows what is carried.
void settle_rate(CarriedLoad& load, uint64_t hosts, const Search& search) {
  if (load.passed > 0) {
    load.maximum = load.passed;
    load.certainty = search.record.maximum ? Certainty::kConfirmed : Certainty::kProbed;
    load.may_be_higher = !load.failed;
  } else if (load.failed == hosts) {
    load.certainty = Certainty::kProbed;
  } else {
    load.maximum = std::min(static_cast<uint64_t>(load.capacity), load.failed.value_or(UINT64_MAX) - 1);
    load.certainty = load.maximum > 0 ? Certainty::kUpperBound : Certainty::kEstimated;
  }
}

}  // namespace

CarriedLoad carried_load(const Goal& goal, uint64_t hosts, const Capacity& capacity,
                         const std::optional<Search>& search) {
  const Search so_far = search.value_or(Search());
  const bool is_ranks = goal.load.key.empty();
  // A rate is set for the one rank of each host.
  const uint64_t in_all = is_ranks ? 1 : hosts;
  CarriedLoad load{.noun = goal.load.noun,
                   .target = fmt::format("{} {}", goal.show_threshold(), goal.label),
                   .capacity = capacity.load,
                   .passed = so_far.highest_passed * in_all};
  if (so_far.lowest_failed) load.failed = *so_far.lowest_failed * in_all;

  if (so_far.record.maximum && load.failed && load.passed > 0) {
    load.maximum = load.passed;
    load.certainty = Certainty::kConfirmed;
  } else if (is_ranks) {
    settle_ranks(load, hosts, capacity, so_far);
  } else {
    settle_rate(load, hosts, so_far);
  }
  return load;
}

}  // namespace feedbench

#pragma once

// From a part's throughput, and as much of its search as there was time for, to its maximum. It is pure.

#include "campaign/campaign.hpp"
#include "record.hpp"

namespace feedbench {

/// What the flat-out runs have shown of the load.
struct Capacity {
  double load = 0;        ///< That would use up the throughput, over all hosts.
  double first_load = 0;  ///< The same by the first run alone, which had one rank on each host.
  /// The fewest ranks whose own readers got too little for them to meet the goal.
  std::optional<uint64_t> starved_ranks;
  bool may_be_higher = false;  ///< More ranks might have got more.

  /// Whether the storage had more to give, and one rank's own readers could not fetch it. Fewer ranks would
  /// then do no better.
  [[nodiscard]] bool starves_a_lone_rank(uint64_t hosts) const {
    return starved_ranks == hosts && load >= 2 * first_load;
  }
};

/// `search` may be unfinished, and is nothing if none was begun.
CarriedLoad carried_load(const Goal& goal, uint64_t hosts, const Capacity& capacity,
                         const std::optional<Search>& search);

}  // namespace feedbench

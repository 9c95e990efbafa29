#pragma once

#include "config/settings.hpp"

namespace feedbench {

/// On 8 ranks of a built-in model that is made for more, the overrides with which those ranks play their part
/// of the full job. Otherwise none.
Strings subset_overrides(const Settings& settings, uint64_t ranks);

/// How a job of checkpoints lays its model over its ranks.
struct ModelRanks {
  uint64_t group = 0;   ///< The ranks of one copy of the model.
  uint64_t copies = 0;  ///< As `model.parallelism.data` says; 0 where it follows from the ranks.
  bool subset = false;
  uint64_t ranks = 0;
};

/// Why the rules do not allow that for a built-in model in the category "closed" or "open". Empty if they do.
std::string objection_to_ranks(const ModelRanks& job, const std::string& workload, std::string_view category);

}  // namespace feedbench

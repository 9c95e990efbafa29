#pragma once

#include "bench/context.hpp"
#include "storage/removable.hpp"

namespace feedbench {

/// Collective. Reads the records in the job's folder that `key` names, and returns the checkpoints that they
/// describe, of any model and number of ranks, complete or not. The context must outlive the result.
std::unique_ptr<Removable> removable_checkpoints(RankContext& context, const std::string& key);

}  // namespace feedbench

#pragma once

#include "bench/context.hpp"
#include "dataset/catalog.hpp"
#include "training.hpp"

namespace feedbench {

/// Collective. Finds the dataset, checks that every host sees the same one and can read it as the workload
/// asks, and posts what it has found out.
Catalog check_dataset(RankContext& context, const Training& training);

}  // namespace feedbench

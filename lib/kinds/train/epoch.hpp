#pragma once

#include "checkpoint/checkpoints.hpp"
#include "dataset/catalog.hpp"
#include "training.hpp"

namespace feedbench {

/// Collective. Runs the job's hook and clears caches as it asks, then one epoch with its saves and
/// evaluation. Afterwards, outside the timing, rank 0 posts every rank's steps and the phases. `checkpoints`
/// is null for a job that saves none.
void run_epoch(RankContext& context, const Training& training, const Catalog& catalog,
               Checkpoints* checkpoints, uint64_t number);

}  // namespace feedbench

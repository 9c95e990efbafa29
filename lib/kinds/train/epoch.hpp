#pragma once

#include "checkpoint/checkpoints.hpp"
#include "dataset/catalog.hpp"
#include "training.hpp"

namespace feedbench {

/// How an epoch went, as far as later work depends on it. Only rank 0 knows.
struct EpochPace {
  double au = 0;
  double data_wait = 0;  ///< In seconds, as are the others.
  double seconds = 0;
  double typical_wait = 0;  ///< Of an open or a read.
};

/// Collective. Runs the job's hook and clears caches as it asks, then one epoch with its saves and
/// evaluation. Afterwards, outside the timing, rank 0 posts every rank's steps and the phases. `checkpoints`
/// is null for a job that saves none.
EpochPace run_epoch(RankContext& context, const Training& training, const Catalog& catalog,
                    Checkpoints* checkpoints, uint64_t number);

}  // namespace feedbench

#pragma once

// DLIO's result files besides the summary.

#include "bench/benchmark.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {

/// An epoch, named by its number, with its blocks, saves and evaluation.
struct EpochTimes {
  Period whole;
  std::vector<Period> parts;
};

/// per_epoch_stats.json of training.
ResultFiles epoch_files(const std::vector<EpochTimes>& epochs);
/// The same of a run of checkpoints alone, under both names that tools look for.
ResultFiles checkpoint_files(const Period& whole, const CheckpointHistory& history);

/// How a rank's steps become its figures.
struct StepCounting {
  uint64_t batch_size = 0;
  uint64_t eval_batch_size = 0;
  Excluded excluded;
};

/// An epoch's entry in RANK_output.json, which grows so that nobody holds all steps of all ranks. It refers
/// to `steps`, which must outlive it.
FileEntry rank_file_entry(const Joined& world, const StatedWorkload& workload, const StepCounting& counting,
                          const StepRecords& steps);

}  // namespace feedbench

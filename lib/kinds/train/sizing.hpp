#pragma once

// What can be said of a training job before any rank has started. All of it is pure.

#include "training.hpp"

namespace feedbench {

/// Throws a usage error when `train.total_training_steps` leaves too few steps to measure.
void check_step_limit(const Training& training);
/// Throws a usage error when an epoch or an evaluation would have too few steps to measure.
void check_steps(const Training& training, uint64_t ranks);

/// `Kind::size`, the answer of `feedbench datasize`: the dataset that MLPerf Storage's rules ask for at a
/// scale.
Answer size_dataset(const Job& job, const Registry& registry, const SizeQuestion& question);

/// `Kind::listing`: the workload's row in the list of workloads.
Listing list_training(const Job& job, const Registry& registry);

}  // namespace feedbench

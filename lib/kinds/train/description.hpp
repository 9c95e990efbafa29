#pragma once

// What --dry-run and a run's first line say that a training job will do. All of it is pure.

#include "training.hpp"

namespace feedbench {

/// Such as "5 epochs of 100 steps", or "epochs of 100 steps for 30 min".
std::string describe_epochs(const Training& training, const Pass& pass);

/// `Benchmark::describe` for training: the dataset, the steps, the saves, the duration and the bandwidth.
std::string describe_training(const Training& training, const Scale& scale);

/// `Plan::seconds` for training.
std::optional<double> planned_seconds(const Training& training, uint64_t ranks);

}  // namespace feedbench

#pragma once

// What can be said of training before any rank has started.

#include "training.hpp"

namespace feedbench {

/// Throws a usage error when an epoch or an evaluation would have too few steps to measure.
void check_steps(const Training& training, uint64_t ranks);
/// Files, bytes, steps, duration and the bandwidth that the job needs.
std::string describe_training(const Training& training, const Scale& scale);

/// The entries of `Kind` with the same signatures.
Answer size_dataset(const Job& job, const Registry& registry, const SizeQuestion& question);
Listing list_training(const Job& job, const Registry& registry);

}  // namespace feedbench

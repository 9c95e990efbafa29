#pragma once

// What follows from the phases of training. All of it is pure.

#include "training.hpp"

namespace feedbench {

/// The name of an evaluation among an epoch's parts, and among a rank's blocks.
constexpr const char* kEvaluationPart = "eval";

/// From an epoch's start until its last read or its last save, whichever is later.
double seconds_with_saves(const Phase& epoch);

Summary summarize_training(const Training& training, const Run& run);
/// per_epoch_stats.json.
ResultFiles training_files(const Run& run);

}  // namespace feedbench

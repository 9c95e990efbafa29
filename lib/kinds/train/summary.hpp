#pragma once

// What follows from the phases of training. All of it is pure.

#include "training.hpp"

namespace feedbench {

/// The time of epochs or evaluations in which the accelerators did not compute.
double idle_seconds(const Phases& phases);

/// The name of an evaluation among an epoch's parts, and among a rank's blocks.
constexpr const char* kEvaluationPart = "eval";
/// How the name of a save among an epoch's parts begins.
constexpr const char* kSavePart = "ckpt";

/// From an epoch's start until its last read or the delete after its last save, whichever is later.
double seconds_with_saves(const Phase& epoch);

/// The part of an epoch's own time in which it saved, with the records, checks and deletes around each save.
double seconds_between_blocks(const Phase& epoch);

/// Of an epoch: the seconds of a save after its last step, likewise with all around it.
constexpr const char* kFinalSaveCounter = "final_save_seconds";

/// `with_more_threads` tells the verdict what more threads could do.
Summary summarize_training(const Training& training, const Training& with_more_threads, const Run& run);
/// per_epoch_stats.json.
ResultFiles training_files(const Run& run);

}  // namespace feedbench

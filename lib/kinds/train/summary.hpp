#pragma once

// Turns the phases of a training run into its summary and its result files. All of it is pure.

#include "training.hpp"

namespace feedbench {

/// How the name of a block among an epoch's parts begins. Its number in the epoch follows, from 1.
constexpr const char* kBlockPart = "block";

/// How the name of a save among an epoch's parts begins. The number of the block before the save follows.
constexpr const char* kSavePart = "ckpt";

/// A counter of an epoch's phase: the stall of the save after the last step, with the records, checks and
/// deletes around that save. They lie outside the phase's own time.
constexpr const char* kFinalSaveCounter = "final_save_seconds";
/// A counter of an epoch that was cut short: the steps that it has.
constexpr const char* kPartialStepsCounter = "partial_steps";

/// The samples that the steps of all ranks have used in these epochs.
double samples_used_in(const Phases& epochs);

/// The seconds of epochs or evaluations in which the accelerators did not compute.
double seconds_without_compute(const Phases& phases);

/// The seconds from an epoch's start until the end of its phase or of its last save, whichever is later. A
/// save ends after the delete that follows it.
double seconds_with_saves(const Phase& epoch);

/// The seconds between an epoch's blocks: its saves, with the records, checks and deletes around each. A save
/// after the last step is not among them.
double seconds_between_blocks(const Phase& epoch);

/// `Benchmark::summarize` for training: AU, the rates, the verdict and the warnings. The run may have failed,
/// and may have no epoch. `with_more_threads` tells the verdict what more reader threads could do.
Summary summarize_training(const Training& training, const Training& with_more_threads, const Run& run);

/// `Benchmark::files` for training: per_epoch_stats.json, once an epoch or the run has ended.
ResultFiles training_files(const Run& run);

}  // namespace feedbench

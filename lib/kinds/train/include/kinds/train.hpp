#pragma once

#include "bench/kind.hpp"
#include "stats/steps.hpp"

namespace feedbench {

/// Emulates training: each rank is an accelerator that sleeps a compute time while its loader reads a
/// dataset. It may generate that dataset first, and evaluate and save checkpoints on the way.
Kind train_kind();

/// An epoch's phase lasts until its last read. Its subject is its number, and its parts are its blocks of
/// steps, its saves and its evaluation.
constexpr const char* kEpochPhase = "epoch";
constexpr const char* kEvaluationPhase = "evaluation";

/// Keeps the figures of all ranks' steps in the counters of either phase, with the samples that they took.
void set_step_figures(Phase& phase, const StepFigures& figures, uint64_t samples);

}  // namespace feedbench

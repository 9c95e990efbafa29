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

/// The probes of --explain, which follow the last epoch: with the job's reader threads, and with twice as
/// many.
constexpr const char* kProbePhase = "probe";

/// Where the time of an epoch's steps went, in seconds of wall time and without the steps that AU leaves out.
struct StepTime {
  double compute = 0;             ///< The mean over ranks.
  double uneven = 0;              ///< Waiting for the rank with the longest compute time.
  double data_wait = 0;           ///< Waiting, beyond that, for a rank whose batch was late.
  double first_wait = 0;          ///< The longest that any rank waited for the epoch's first batch,
  double longest_later_wait = 0;  ///< and for any other, whether or not AU leaves it out.
};
/// Keeps it in the counters of an epoch.
void set_step_time(Phase& epoch, const StepTime& time);

/// Keeps the figures of all ranks' steps in the counters of either phase, with the samples that they took.
void set_step_figures(Phase& phase, const StepFigures& figures, uint64_t samples);

}  // namespace feedbench

#pragma once

// Goodput is the accelerators' compute time as a percentage of the job's time (job_time.hpp), from the end of
// the first step until the last step has ended and the last save is complete. Unlike AU it leaves out no
// save, no evaluation and no later epoch's first step. All of it is pure.

#include "bench/run.hpp"
#include "mlperf/dlio_summary.hpp"
#include "training.hpp"

namespace feedbench {

/// A counter of the last epoch's phase: the seconds by which a background save has outlasted the last step.
constexpr const char* kFinalDrainCounter = "final_drain_seconds";

/// The goal of a job: goodput if it has a target for that, and otherwise AU. Nothing without compute time.
std::optional<Goal> goal_of(const Training& training);

/// Stores what goodput rests on in the counters of an epoch's phase. `compute_seconds` are this epoch's, as
/// the mean over ranks, and `wall_seconds` those of the run so far.
void set_goodput_times(Phase& epoch, double compute_seconds, double wall_seconds);

/// The goodput of a run that saves or has a target for it, up to its last posted epoch. Nothing for any
/// other.
std::optional<Goodput> goodput_of(const Training& training, const Run& run);

/// The seconds from the start of a restart's load until every rank had its first batch. Nothing for a run
/// that has not got that far, or did not restart.
std::optional<double> restart_seconds_of(const Run& run);

/// The closing lines on goodput and on the saves that it includes.
std::string goodput_lines(const Training& training, const Goodput& goodput, const Run& run);

}  // namespace feedbench

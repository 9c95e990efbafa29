#pragma once

// The verdict is the finding of what held a training run back. It is reached in three stages, each of which
// hands on what it cannot explain:
//
//   verdict.cpp          Was time lost at all, and was it lost waiting for the readers?
//   client_verdict.cpp   If so, did a client or the workload itself hold the readers back?
//   storage_verdict.cpp  If not, was it the storage's bandwidth or its latency?
//
// save_verdict.cpp has what saves in the background add. All of it is pure. docs/verdict.md lists the tests
// in the order in which they are made.

#include "bottleneck.hpp"
#include "mlperf/dlio_summary.hpp"
#include "training.hpp"

namespace feedbench {

/// All that a verdict rests on. The run and both settings must outlive it.
struct TrainingEvidence {
  const Run& run;
  const Training& training;
  const Training& with_more_threads;  ///< See `Training::with_more_threads`.
  Phases epochs;                      ///< The run's finished epochs.
  StepMetrics metrics;                ///< AU and the rates of those epochs.
  double au_target = 0;               ///< In percent.
  /// Whether the steps that AU leaves out change it by so much that it cannot be trusted.
  bool too_short = false;
  std::optional<Goodput> goodput;
  /// The time that the workload has its readers sleep in place of preprocessing, summed over all readers.
  double preprocess_seconds = 0;

  /// Whether the workload has saves, and the run has made none.
  [[nodiscard]] bool has_ended_before_first_save() const;
  /// Whether the run's goodput may meet a target. It may not before the first save, nor if the run is so
  /// short that the first step, which goodput leaves out too, hides slow storage.
  [[nodiscard]] bool has_earned_goodput() const;
};

/// Finds what held a run back. The run may have failed, and may have no epoch.
TrainingVerdict verdict_of(const TrainingEvidence& evidence);

}  // namespace feedbench

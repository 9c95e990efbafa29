#pragma once

#include "mlperf/dlio_summary.hpp"
#include "training.hpp"

namespace feedbench {

/// All that a verdict rests on.
struct TrainingEvidence {
  const Run& run;
  const Training& training;
  const Training& with_more_threads;
  Phases epochs;
  StepMetrics metrics;
  double au_target = 0;  ///< In percent.
  /// The first step, which AU leaves out, hides so much waiting that AU comes out too high.
  bool too_short = false;
  double preprocess_seconds = 0;  ///< That the workload has its readers sleep, in all.
};

/// What held a run back. docs/verdict.md gives the tests, in the order in which they are made.
Verdict verdict_of(const TrainingEvidence& evidence);

}  // namespace feedbench

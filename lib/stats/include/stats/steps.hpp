#pragma once

// The steps of an accelerator, and the figures that follow from them. AU is accelerator utilization: the
// share of wall time in which the accelerator computes.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace feedbench {

/// The name of an evaluation's block, and of its part of an epoch. Training's blocks are numbered: "block1".
constexpr const char* kEvaluationBlockName = "eval";

/// One rank's steps between two checkpoints, or of an evaluation.
struct Block {
  std::string name;    ///< As results have it, such as "block1" or "eval".
  double start = 0;    ///< Unix time.
  double seconds = 0;  ///< Wall time, which includes the waits for other ranks.
  /// For each step, the seconds that the accelerator waited for its own batch, from the end of the step
  /// before or from `start`. It is 0 for a batch that was ready in time, and is not the time of reading it.
  std::vector<double> batch_wait;
  /// For each step, the configured or drawn seconds of compute, and never what a sleep happened to take.
  std::vector<double> compute;
  void serialize(auto& archive) { archive(name, start, seconds, batch_wait, compute); }
};

/// The figures of one epoch or evaluation.
struct StepFigures {
  /// The percentage points by which `au` and `whole_au` may differ in a run that is long enough to trust.
  static constexpr double kTrustedWithin = 5;

  double au = 0;                         ///< Percent, without the excluded steps.
  double whole_au = 0;                   ///< Percent, over every step.
  double samples_per_second = 0;         ///< Over every step.
  double steady_samples_per_second = 0;  ///< Without the excluded steps.

  /// Adds the figures of one rank out of `ranks`. Once all are added, AU is the ranks' mean, and each rate is
  /// their sum.
  void add_rank(const StepFigures& rank, uint64_t ranks);
};

/// How many steps at the start and at the end of an epoch AU leaves out.
struct Excluded {
  uint64_t start = 1;
  uint64_t end = 0;
};

/// One rank's figures over blocks that follow one another. `batch_size` is the samples of a step. AU is the
/// compute time over the blocks' `seconds`. An excluded step's compute time is taken off both, and its
/// `batch_wait` off the latter. If `excluded` would leave no step, every step counts.
StepFigures figures_of(std::span<const Block> blocks, uint64_t batch_size, Excluded excluded);

/// The mean and the standard deviation of some values.
struct Spread {
  double mean = 0;
  double stdev = 0;  ///< The population's, which divides by the number of values.
};
/// The spread of `values`. Its mean and deviation are 0 when there are no values. The last value has the
/// weight `last_weight`, which must be above 0, and each other has 1.
Spread spread_of(std::span<const double> values, double last_weight = 1);

}  // namespace feedbench

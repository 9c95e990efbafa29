#pragma once

// The steps of an accelerator, and its utilization (AU) and rate over them.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace feedbench {

/// One rank's steps between two checkpoints, or of an evaluation.
struct Block {
  std::string name;             ///< "block1", "eval"
  double start = 0;             ///< Unix time.
  double seconds = 0;           ///< Wall time.
  std::vector<double> load;     ///< For each step, the seconds that the accelerator waited for its batch.
  std::vector<double> compute;  ///< The configured or drawn seconds, never what a sleep happened to take.
  void serialize(auto& archive) { archive(name, start, seconds, load, compute); }
};

/// The figures of one epoch or evaluation.
struct StepFigures {
  /// The points by which `au` and `whole_au` may differ in a run that is long enough to trust.
  static constexpr double kTrustedWithin = 5;

  double au = 0;        ///< Percent, without the excluded steps.
  double whole_au = 0;  ///< Percent, over every step.
  double samples_per_second = 0;
  double steady_samples_per_second = 0;  ///< Without the excluded steps.

  /// Adds one of `ranks` ranks: AU is their mean, and rates are their sum.
  void add_rank(const StepFigures& rank, uint64_t ranks);
};

/// The steps at each end that AU leaves out.
struct Excluded {
  uint64_t start = 1;
  uint64_t end = 0;
};

/// One rank's figures over blocks that follow one another. When that would leave no step, none is excluded.
StepFigures figures_of(std::span<const Block> blocks, uint64_t batch_size, Excluded excluded);

struct Spread {
  double mean = 0;
  double stdev = 0;  ///< Of the population.
};
/// Both are 0 when there are no values.
Spread spread_of(std::span<const double> values);

}  // namespace feedbench

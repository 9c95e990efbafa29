#pragma once

// Splits the wall time of an epoch's steps into computing, waiting for a slower rank, and waiting for data.

#include "kinds/train.hpp"

namespace feedbench {

/// The name of `StepTimer::step_seconds` in `Phase::latencies`.
constexpr const char* kStepLatency = "step";

/// Works out an epoch's `StepTime` from the steps of one rank after another, and never holds the steps of
/// more than two. In lock-step, each step lasts as long as it does on its slowest rank. Not thread-safe.
class StepTimer {
 public:
  /// `excluded` are the steps that AU leaves out.
  explicit StepTimer(Excluded excluded) : excluded_(excluded) {}

  /// Adds one rank's blocks, which must have the same numbers of steps on every rank. The first rank's
  /// vectors are kept as working memory, so move them in.
  void add_rank(std::vector<Block> blocks);

  /// The result for the ranks that have been added; all zeros if there are none.
  [[nodiscard]] StepTime total() const;
  /// How long each step that AU counts took on its slowest rank, with the wait for its batch.
  [[nodiscard]] Histogram step_seconds() const;

 private:
  /// The seconds of each step of one block.
  struct StepSeconds {
    std::vector<double> compute;
    std::vector<double> wait_and_compute;
  };

  /// Whether AU counts a step. Steps are numbered from 0 through the whole epoch.
  [[nodiscard]] bool is_counted(uint64_t step) const {
    return step >= excluded_.start && step + excluded_.end < steps_per_rank_;
  }
  void keep_longest(size_t block, StepSeconds rank);

  Excluded excluded_;
  uint64_t ranks_ = 0;
  uint64_t steps_per_rank_ = 0;
  double first_wait_ = 0;
  double longest_later_wait_ = 0;
  double summed_compute_ = 0;         ///< Seconds, over all ranks and the steps that AU counts.
  std::vector<StepSeconds> longest_;  ///< By block: the longest times that any rank had in each step.
};

/// The sums of `compute`, `uneven` and `data_wait` that `set_step_time` has stored in the epochs. The other
/// members are 0.
StepTime total_step_time(const Phases& epochs);

/// Whether an outage in `epoch` made an accelerator wait. It did not where batches that had been read ahead
/// lasted through the outage.
bool held_up_a_step(const Phase& epoch, const Standstill& outage);

/// `StepTime::first_wait` of an epoch's phase.
double first_wait_of(const Phase& epoch);

}  // namespace feedbench

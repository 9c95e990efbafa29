#pragma once

#include "kinds/train.hpp"

namespace feedbench {

/// Works out an epoch's `StepTime` from one rank after another. In lock-step, each step lasts as long as on
/// its slowest rank.
class StepTimer {
 public:
  explicit StepTimer(Excluded excluded) : excluded_(excluded) {}

  /// Every rank has blocks of the same lengths. The first rank's memory is kept and used for the work.
  void add_rank(std::vector<Block> blocks);
  /// Over the ranks that have been added.
  [[nodiscard]] StepTime total() const;

 private:
  /// The seconds of each step of a block, on the rank where they were most.
  struct Longest {
    std::vector<double> compute;
    std::vector<double> whole;  ///< The wait for data and the compute time.
  };

  [[nodiscard]] bool counts(uint64_t step) const {
    return step >= excluded_.start && step + excluded_.end < steps_;
  }
  void keep_longest(size_t block, Longest rank);

  Excluded excluded_;
  uint64_t ranks_ = 0;
  double first_wait_ = 0;
  double longest_later_wait_ = 0;
  double summed_compute_ = 0;  ///< Of all ranks, in the steps that count.
  uint64_t steps_ = 0;         ///< Of one rank.
  std::vector<Longest> blocks_;
};

/// The sums of `compute`, `uneven` and `data_wait` that `set_step_time` has kept in the epochs.
StepTime total_step_time(const Phases& epochs);

/// False where batches that were read ahead have bridged an outage in that epoch.
bool held_up_a_step(const Phase& epoch, const Standstill& outage);

}  // namespace feedbench

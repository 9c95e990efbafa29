#pragma once

#include "kinds/train.hpp"

namespace feedbench {

/// Works out an epoch's `StepTime` from one rank after another. In lock-step, each step lasts as long as on
/// its slowest rank.
class StepTimer {
 public:
  explicit StepTimer(Excluded excluded) : excluded_(excluded) {}

  /// Every rank has the same number of steps.
  void add_rank(std::span<const Block> blocks);
  [[nodiscard]] StepTime total() const;

 private:
  struct Step {
    double summed_compute = 0;
    double longest_compute = 0;
    double longest = 0;
  };

  Excluded excluded_;
  uint64_t ranks_ = 0;
  double first_wait_ = 0;
  double longest_later_wait_ = 0;
  std::vector<Step> steps_;
};

/// The sums of `compute`, `uneven` and `data_wait` that `set_step_time` has kept in the epochs.
StepTime total_step_time(const Phases& epochs);

/// False where batches that were read ahead have bridged an outage in that epoch.
bool held_up_a_step(const Phase& epoch, const Standstill& outage);

}  // namespace feedbench

#include "step_time.hpp"

#include <algorithm>

namespace feedbench {
namespace {

constexpr const char* kComputeSeconds = "compute_seconds";
constexpr const char* kUnevenSeconds = "uneven_seconds";
constexpr const char* kDataWaitSeconds = "data_wait_seconds";
constexpr const char* kFirstWaitSeconds = "first_wait_seconds";
constexpr const char* kLaterWaitSeconds = "longest_later_wait_seconds";

}  // namespace

void StepTimer::add_rank(std::span<const Block> blocks) {
  ++ranks_;
  size_t number = 0;
  for (const Block& block : blocks) {
    steps_.resize(std::max(steps_.size(), number + block.compute.size()));
    for (size_t i = 0; i < block.compute.size(); ++i, ++number) {
      Step& step = steps_[number];
      step.summed_compute += block.compute[i];
      step.longest_compute = std::max(step.longest_compute, block.compute[i]);
      step.longest = std::max(step.longest, block.load[i] + block.compute[i]);
      double& longest_wait = number == 0 ? first_wait_ : longest_later_wait_;
      longest_wait = std::max<double>(longest_wait, block.load[i]);
    }
  }
}

StepTime StepTimer::total() const {
  StepTime time{.first_wait = first_wait_, .longest_later_wait = longest_later_wait_};
  for (size_t number = excluded_.start; number + excluded_.end < steps_.size(); ++number) {
    const Step& step = steps_[number];
    const double mean_compute = step.summed_compute / static_cast<double>(ranks_);
    time.compute += mean_compute;
    time.uneven += step.longest_compute - mean_compute;
    time.data_wait += step.longest - step.longest_compute;
  }
  return time;
}

void set_step_time(Phase& epoch, const StepTime& time) {
  epoch.counters[kComputeSeconds] = time.compute;
  epoch.counters[kUnevenSeconds] = time.uneven;
  epoch.counters[kDataWaitSeconds] = time.data_wait;
  epoch.counters[kFirstWaitSeconds] = time.first_wait;
  epoch.counters[kLaterWaitSeconds] = time.longest_later_wait;
}

bool held_up_a_step(const Phase& epoch, const Standstill& outage) {
  constexpr double kNoticedShare = 0.25;
  return outage.start < epoch.counter(kFirstWaitSeconds) ||
         epoch.counter(kLaterWaitSeconds) > kNoticedShare * outage.seconds;
}

StepTime total_step_time(const Phases& epochs) {
  return {.compute = total_counter(epochs, kComputeSeconds),
          .uneven = total_counter(epochs, kUnevenSeconds),
          .data_wait = total_counter(epochs, kDataWaitSeconds)};
}

}  // namespace feedbench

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

void StepTimer::add_rank(std::vector<Block> blocks) {
  ++ranks_;
  steps_ = 0;
  for (const Block& block : blocks) steps_ += block.compute.size();
  double compute = 0;
  uint64_t step = 0;
  for (size_t index = 0; index < blocks.size(); ++index) {
    Longest own{.compute = std::move(blocks[index].compute), .whole = std::move(blocks[index].load)};
    for (size_t i = 0; i < own.compute.size(); ++i, ++step) {
      double& longest_wait = step == 0 ? first_wait_ : longest_later_wait_;
      longest_wait = std::max(longest_wait, own.whole[i]);
      own.whole[i] += own.compute[i];
      if (counts(step)) compute += own.compute[i];
    }
    keep_longest(index, std::move(own));
  }
  summed_compute_ += compute;
}

void StepTimer::keep_longest(size_t block, Longest rank) {
  if (block == blocks_.size()) return blocks_.push_back(std::move(rank));
  Longest& longest = blocks_[block];
  for (size_t i = 0; i < rank.compute.size(); ++i) {
    longest.compute.at(i) = std::max(longest.compute.at(i), rank.compute[i]);
    longest.whole.at(i) = std::max(longest.whole.at(i), rank.whole[i]);
  }
}

StepTime StepTimer::total() const {
  StepTime time{.first_wait = first_wait_, .longest_later_wait = longest_later_wait_};
  if (ranks_ == 0) return time;
  double longest_compute = 0;
  uint64_t step = 0;
  for (const Longest& block : blocks_) {
    for (size_t i = 0; i < block.compute.size(); ++i, ++step) {
      if (!counts(step)) continue;
      longest_compute += block.compute[i];
      time.data_wait += block.whole[i] - block.compute[i];
    }
  }
  time.compute = summed_compute_ / static_cast<double>(ranks_);
  time.uneven = std::max(0.0, longest_compute - time.compute);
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

#include "step_time.hpp"

#include <algorithm>

namespace feedbench {
namespace {

// The counters of an epoch's phase that hold its `StepTime`.
constexpr const char* kComputeSeconds = "compute_seconds";
constexpr const char* kUnevenSeconds = "uneven_seconds";
constexpr const char* kDataWaitSeconds = "data_wait_seconds";
constexpr const char* kFirstWaitSeconds = "first_wait_seconds";
constexpr const char* kLaterWaitSeconds = "longest_later_wait_seconds";

}  // namespace

void StepTimer::add_rank(std::vector<Block> blocks) {
  ++ranks_;
  steps_per_rank_ = 0;
  for (const Block& block : blocks) steps_per_rank_ += block.compute.size();

  double counted_compute = 0;
  uint64_t step = 0;
  for (size_t index = 0; index < blocks.size(); ++index) {
    // The vector of waits is reused for the sums, so that a long epoch needs no third vector.
    StepSeconds own{.compute = std::move(blocks[index].compute),
                    .wait_and_compute = std::move(blocks[index].batch_wait)};
    for (size_t i = 0; i < own.compute.size(); ++i, ++step) {
      const double wait = own.wait_and_compute[i];
      if (step == 0) {
        first_wait_ = std::max(first_wait_, wait);
      } else {
        longest_later_wait_ = std::max(longest_later_wait_, wait);
      }
      own.wait_and_compute[i] = wait + own.compute[i];
      if (is_counted(step)) counted_compute += own.compute[i];
    }
    keep_longest(index, std::move(own));
  }
  summed_compute_ += counted_compute;
}

void StepTimer::keep_longest(size_t block, StepSeconds rank) {
  const bool is_first_rank = block == longest_.size();
  if (is_first_rank) {
    longest_.push_back(std::move(rank));
    return;
  }
  StepSeconds& longest = longest_[block];
  for (size_t i = 0; i < rank.compute.size(); ++i) {
    longest.compute.at(i) = std::max(longest.compute.at(i), rank.compute[i]);
    longest.wait_and_compute.at(i) = std::max(longest.wait_and_compute.at(i), rank.wait_and_compute[i]);
  }
}

StepTime StepTimer::total() const {
  StepTime time{.first_wait = first_wait_, .longest_later_wait = longest_later_wait_};
  if (ranks_ == 0) return time;
  double longest_compute = 0;
  uint64_t step = 0;
  for (const StepSeconds& block : longest_) {
    for (size_t i = 0; i < block.compute.size(); ++i, ++step) {
      if (!is_counted(step)) continue;
      longest_compute += block.compute[i];
      time.data_wait += block.wait_and_compute[i] - block.compute[i];
    }
  }
  time.compute = summed_compute_ / static_cast<double>(ranks_);
  time.uneven = std::max(0.0, longest_compute - time.compute);
  return time;
}

Histogram StepTimer::step_seconds() const {
  Histogram seconds;
  uint64_t step = 0;
  for (const StepSeconds& block : longest_) {
    for (const double wait_and_compute : block.wait_and_compute) {
      if (is_counted(step)) seconds.add(from_seconds(wait_and_compute));
      ++step;
    }
  }
  return seconds;
}

void set_step_time(Phase& epoch, const StepTime& time) {
  epoch.counters[kComputeSeconds] = time.compute;
  epoch.counters[kUnevenSeconds] = time.uneven;
  epoch.counters[kDataWaitSeconds] = time.data_wait;
  epoch.counters[kFirstWaitSeconds] = time.first_wait;
  epoch.counters[kLaterWaitSeconds] = time.longest_later_wait;
}

double first_wait_of(const Phase& epoch) { return epoch.counter(kFirstWaitSeconds); }

bool held_up_a_step(const Phase& epoch, const Standstill& outage) {
  // Batches that were read ahead hide a part of an outage, so a wait for this share of its length counts.
  constexpr double kNoticedShare = 0.25;
  const bool began_before_first_batch = outage.start < epoch.counter(kFirstWaitSeconds);
  const bool delayed_a_later_batch = epoch.counter(kLaterWaitSeconds) > kNoticedShare * outage.seconds;
  return began_before_first_batch || delayed_a_later_batch;
}

StepTime total_step_time(const Phases& epochs) {
  return {.compute = total_counter(epochs, kComputeSeconds),
          .uneven = total_counter(epochs, kUnevenSeconds),
          .data_wait = total_counter(epochs, kDataWaitSeconds)};
}

}  // namespace feedbench

#pragma once

#include "base/log.hpp"
#include "cluster/cluster.hpp"
#include "loader/loader.hpp"
#include "stats/steps.hpp"

namespace feedbench {

/// Stands in for one accelerator. In each step it waits for a batch, sleeps the compute time, and in training
/// then waits for the other ranks at the barrier. Only the rank's main thread may use it.
///
/// Steps lie on one timeline. Each ends at max(the previous step's latest deadline, when its batch was ready)
/// plus its compute time, so late wake-ups do not add up, and waiting for storage is never given back.
class Accelerator {
 public:
  /// Whether the ranks wait for each other after each step.
  enum class Stepping : uint8_t {
    kLockStep,     ///< They do, as training does to exchange gradients.
    kIndependent,  ///< Each rank goes at its own pace, as in an evaluation.
  };

  /// Called in each step, before its sleep, with the block's steps so far and the sum of their compute times.
  /// Both include the current step.
  using Observer = std::function<void(uint64_t steps, double compute_seconds)>;

  /// Draws each step's compute time from `compute_time`, with `seed`. Each step first waits
  /// `handover_seconds` for its batch, however early that was ready. `cluster` and `compute_time` must
  /// outlive the accelerator.
  Accelerator(Cluster& cluster, const TimeModel& compute_time, double handover_seconds, uint64_t seed,
              Logger log)
      : cluster_(cluster),
        compute_time_(compute_time),
        handover_(from_seconds(handover_seconds)),
        random_(seed),
        log_(std::move(log)) {}

  /// Collective in lock-step. Runs a block of `steps` steps whose time counts from `start`, and returns its
  /// record, without a name. Throws what the loader or the observer throws: in lock-step on all ranks alike,
  /// and otherwise on this rank alone.
  Block run(Loader& loader, uint64_t steps, Instant start, Stepping stepping, const Observer& observer);

 private:
  /// Waits for the next batch, adds its step to `block`, and returns the moment at which that step is to end.
  Instant begin_step(Loader& loader, Instant previous_end, Block& block);

  Cluster& cluster_;
  const TimeModel& compute_time_;
  Duration handover_;
  Random random_;
  Logger log_;
};

}  // namespace feedbench

#pragma once

#include "base/log.hpp"
#include "cluster/cluster.hpp"
#include "loader/loader.hpp"
#include "stats/steps.hpp"
#include "votes.hpp"

namespace feedbench {

/// Stands in for one accelerator. In each step it waits for a batch, sleeps the compute time, and in training
/// then waits for the other ranks at the barrier. Only the rank's main thread may use it.
///
/// Steps lie on one timeline. Each ends at max(the previous step's latest deadline, when its batch was ready)
/// plus its compute time, so late wake-ups do not add up, and waiting for storage is never given back.
class Accelerator {
 public:
  /// What is told of the steps in lock-step, and has a say in when they end. What a method throws fails all
  /// ranks.
  class Observer {
   public:
    virtual ~Observer() = default;
    /// Called in each step, before its sleep, with the block's steps so far and the sum of their compute
    /// times. Both include the current step.
    virtual void begin_step(uint64_t steps, double compute_seconds) = 0;
    /// This rank's votes on the step that is to end at that moment. It is asked again during a long step.
    virtual BarrierFlags vote(Instant step_end) = 0;
    /// Called when all ranks have finished a step, with its place on the timeline. It must not throw.
    virtual void end_step(Instant start, Instant end, double compute_seconds) = 0;
  };

  /// A block of steps, without a name, and the votes that were cast on its last step.
  struct Steps {
    Block block;
    BarrierFlags votes = 0;
  };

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

  /// Collective. Runs up to `steps` steps whose time counts from `start`, and after each waits for the other
  /// ranks, as training does to exchange gradients. Any vote ends the block with that step. A step that a
  /// stop cuts short is left out, so the block may be empty. Throws on all ranks what the loader throws on
  /// any.
  Steps run_in_lock_step(Loader& loader, uint64_t steps, Instant start, Observer& observer);

  /// Runs `steps` steps at this rank's own pace, as an evaluation does. Throws what the loader throws.
  Block run_alone(Loader& loader, uint64_t steps, Instant start);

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

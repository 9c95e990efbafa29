#include "accelerator.hpp"

namespace feedbench {

Block Accelerator::run(Loader& loader, uint64_t steps, Instant start, Stepping stepping,
                       const Observer& observer) {
  Block block{.start = unix_time(start)};
  // Reserving saves memory, since a vector that grows is held twice while it moves. There is a cap because a
  // run that is meant to be stopped by hand may ask for any number of steps.
  constexpr uint64_t kMostReservedSteps = uint64_t{1} << 24U;
  block.batch_wait.reserve(std::min(steps, kMostReservedSteps));
  block.compute.reserve(std::min(steps, kMostReservedSteps));

  Instant step_end = start;
  double compute_seconds = 0;
  for (uint64_t step = 0; step < steps; ++step) {
    std::optional<Error> error;
    try {
      step_end = begin_step(loader, step_end, block);
      compute_seconds += block.compute.back();
      observer(step + 1, compute_seconds);
    } catch (...) {
      if (stepping == Stepping::kIndependent) throw;
      // The other ranks expect this rank at the barrier, which tells them of the failure.
      error = current_error();
    }
    if (stepping == Stepping::kLockStep) {
      // The barrier returns once every rank's step has ended, so it is also the sleep.
      const BarrierResult result = cluster_.barrier(step_end, error.has_value());
      if (result.failed) throw_agreed(cluster_, error);
      step_end = std::max(step_end, result.latest);
    } else {
      sleep_until(step_end);
    }
  }
  block.seconds = to_seconds(Clock::now() - start);
  return block;
}

Instant Accelerator::begin_step(Loader& loader, Instant previous_end, Block& block) {
  const Instant batch_ready = loader.next();
  // The first step begins when this thread gets its batch, so that the time which AU leaves out is all real.
  const bool is_first_step = block.compute.empty();
  const Instant compute_start =
      std::max(previous_end, is_first_step ? Clock::now() : batch_ready) + handover_;
  const double wait_seconds = to_seconds(compute_start - previous_end);
  const double compute_seconds = compute_time_.draw(random_);
  block.batch_wait.push_back(wait_seconds);
  block.compute.push_back(compute_seconds);

  // The step's end is fixed by now, so the time that logging takes comes out of the sleep.
  if (wait_seconds > 0 && log_.is_enabled(LogLevel::kTrace)) {
    log_.write(LogLevel::kTrace, "step {} waited {} for its batch", block.compute.size(),
               format_duration(wait_seconds));
  }
  return compute_start + from_seconds(compute_seconds);
}

}  // namespace feedbench

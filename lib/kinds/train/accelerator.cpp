#include "accelerator.hpp"

namespace feedbench {

namespace {

Block empty_block(uint64_t steps, Instant start) {
  Block block{.start = unix_time(start)};
  // Reserving saves memory, since a vector that grows is held twice while it moves. There is a cap because a
  // run that is meant to be stopped by hand may ask for any number of steps.
  constexpr uint64_t kMostReservedSteps = uint64_t{1} << 24U;
  block.batch_wait.reserve(std::min(steps, kMostReservedSteps));
  block.compute.reserve(std::min(steps, kMostReservedSteps));
  return block;
}

/// Keeps only the first steps of a block that has ended early, and frees what was reserved for the rest.
void cut_to(Block& block, uint64_t steps) {
  for (std::vector<double>* seconds : {&block.batch_wait, &block.compute}) {
    seconds->resize(steps);
    seconds->shrink_to_fit();
  }
}

}  // namespace

Accelerator::Steps Accelerator::run_in_lock_step(Loader& loader, uint64_t steps, Instant start,
                                                 Observer& observer) {
  Block block = empty_block(steps, start);
  Instant step_end = start;
  const Voter vote = [&] { return observer.vote(step_end); };
  BarrierFlags votes = 0;
  double compute_seconds = 0;
  uint64_t steps_done = 0;
  while (steps_done < steps && votes == 0) {
    const Instant step_start = step_end;
    std::optional<Error> error;
    try {
      step_end = begin_step(loader, step_start, block);
      compute_seconds += block.compute.back();
      observer.begin_step(steps_done + 1, compute_seconds);
    } catch (...) {
      // The other ranks expect this rank at the barrier, which tells them of the failure.
      error = current_error();
    }

    // It returns once every rank's step has ended, so it is also the sleep.
    const BarrierResult result = wait_and_vote(cluster_, step_end, vote, std::move(error));
    if ((result.flags & kBusyVote) != 0) {
      votes = kStopVote;
      break;
    }
    votes = result.flags;
    step_end = std::max(step_end, result.latest);
    block.seconds = to_seconds(Clock::now() - start);
    ++steps_done;
    observer.end_step(step_start, step_end, block.compute.back());
  }
  if (steps_done < steps) cut_to(block, steps_done);
  return {.block = std::move(block), .votes = votes};
}

Block Accelerator::run_alone(Loader& loader, uint64_t steps, Instant start) {
  Block block = empty_block(steps, start);
  Instant step_end = start;
  for (uint64_t step = 0; step < steps; ++step) {
    step_end = begin_step(loader, step_end, block);
    sleep_until(step_end);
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

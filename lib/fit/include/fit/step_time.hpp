#pragma once

// Finds the time of an accelerator's step from what its training loop shows: how long it waited for each
// batch, and how long it then took before it asked for the next.
//
// Where the loop waits for the accelerator, that second time is the step. A GPU takes a step into its queue
// and returns at once, so the loop is held up only while the queue is full. The step then shows only between
// batches that came without a wait.

#include <vector>

namespace feedbench::fit {

/// One turn of a training loop, in seconds.
struct LoopTurn {
  double wait = 0;
  double work = 0;
  bool begins_stretch = false;  ///< The turn before it is not the one before it in the list.
  bool begins_pass = false;
  bool was_ready = false;  ///< The batch is known to have been made before the loop asked for it.
};

struct StepTime {
  enum class Source : unsigned char {
    kFedSteps,    ///< The steps of a job that hardly waited, after its first few.
    kSomeFed,     ///< Those that did not wait, of a starved job.
    kFullQueue,   ///< All waited, but at some the accelerator's queue was full.
    kLowerBound,  ///< All waited, and the loop's own time is all that shows.
  };

  double mean = 0;
  double stdev = 0;
  Source source{};
  size_t steps = 0;         ///< That it was taken from.
  double upper_bound = 0;   ///< The best pace that the loop has kept for some steps.
  double share_waited = 0;  ///< Of the loop's time.
  double utilization = 0;   ///< The share of the time in which the accelerator has computed, going by `mean`.
  double handover = 0;      ///< What taking a batch that is ready has cost the accelerator.
  bool is_queued = false;   ///< The loop has been seen to run ahead of the accelerator.
};

/// There must be a turn.
StepTime estimate_step_time(const std::vector<LoopTurn>& turns);

}  // namespace feedbench::fit

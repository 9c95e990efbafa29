#include "fit/step_time.hpp"

#include <cmath>
#include <span>

#include "numbers.hpp"

namespace feedbench::fit {
namespace {

using Turns = std::vector<LoopTurn>;

double period_of(const LoopTurn& turn) { return turn.wait + turn.work; }

/// The turns of which `holds` is true, as it is of the `before` turns before each.
Turns turns_in_a_row(const Turns& turns, size_t before, const std::function<bool(const LoopTurn&)>& holds) {
  Turns chosen;
  size_t in_a_row = 0;
  for (const LoopTurn& turn : turns) {
    if (turn.begins_stretch) in_a_row = 0;
    in_a_row = holds(turn) ? in_a_row + 1 : 0;
    if (in_a_row > before) chosen.push_back(turn);
  }
  return chosen;
}

/// The turns at the end of the longest rows of which there are enough, by when a queue has filled.
Turns settled_turns(const Turns& turns, const std::function<bool(const LoopTurn&)>& holds) {
  constexpr size_t kLongestRow = 8;
  const size_t enough = std::max<size_t>(turns_in_a_row(turns, 0, holds).size() / 5, 2);
  for (size_t before = kLongestRow; before > 0; --before) {
    Turns chosen = turns_in_a_row(turns, before, holds);
    if (chosen.size() >= enough) return chosen;
  }
  return turns_in_a_row(turns, 0, holds);
}

/// Whether the loop's turns are short just when the accelerator must have been idle.
bool runs_ahead(const Turns& turns) {
  const Numbers works = numbers_of(turns, &LoopTurn::work);
  const double long_work = quantile_of(works, 0.9);
  Numbers after_idling;
  for (const LoopTurn& turn : turns) {
    if (turn.begins_pass || turn.wait > long_work) after_idling.push_back(turn.work);
  }
  constexpr double kShortestStep = 0.002;
  return long_work > kShortestStep && !after_idling.empty() &&
         median_of(after_idling) < 0.25 * std::max(mean_of(works), median_of(works));
}

double best_pace(const Turns& turns) {
  const size_t window = std::min<size_t>(turns.size(), 8);
  double best = HUGE_VAL;
  for (size_t first = 0; first + window <= turns.size(); ++first)
    best = std::min(best, mean_of(numbers_of(std::span(turns).subspan(first, window), period_of)));
  return best;
}

}  // namespace

StepTime estimate_step_time(const Turns& turns) {
  Turns later;
  std::ranges::remove_copy_if(turns, std::back_inserter(later), &LoopTurn::begins_pass);
  if (later.empty()) later = turns;
  const Numbers works = numbers_of(later, &LoopTurn::work);
  StepTime step{.upper_bound = best_pace(later),
                .share_waited = 1 - ratio(sum_of(works), sum_of(numbers_of(later, period_of))),
                .is_queued = runs_ahead(turns)};

  // Taking a batch that is ready costs a little too.
  const double short_wait = 0.1 * mean_of(works);
  const auto is_fed = [&](const LoopTurn& turn) {
    return !turn.begins_pass && (turn.was_ready || turn.wait <= short_wait);
  };
  const double handover = median_of(numbers_of(turns_in_a_row(turns, 0, is_fed), &LoopTurn::wait));
  if (!step.is_queued) step.handover = handover;
  constexpr double kMostWaitingWhenFed = 0.05;
  const bool is_starved =
      step.share_waited - ratio(handover, mean_of(numbers_of(later, period_of))) > kMostWaitingWhenFed;
  step.source = is_starved ? StepTime::Source::kSomeFed : StepTime::Source::kFedSteps;
  // The steps of a job differ among themselves, so as few are left out as can be.
  Turns chosen = step.is_queued ? settled_turns(turns, is_fed) : turns_in_a_row(turns, 0, is_fed);
  if (!is_starved) chosen = settled_turns(turns, [](const LoopTurn& turn) { return !turn.begins_pass; });
  if (step.is_queued) {
    // Between two turns that the queue has held up lies exactly one step.
    const double least_held =
        std::max(10 * quantile_of(numbers_of(turns, &LoopTurn::work), 0), 0.1 * quantile_of(works, 0.9));
    const Turns held = turns_in_a_row(turns, 1, [&](const LoopTurn& turn) { return turn.work > least_held; });
    if (step.source == StepTime::Source::kSomeFed && !held.empty()) {
      if (chosen.empty()) step.source = StepTime::Source::kFullQueue;
      chosen = held;
    }
  }
  if (chosen.empty()) {
    step.source = StepTime::Source::kLowerBound;
    chosen = later;
  }
  const bool overlaps = step.is_queued && step.source != StepTime::Source::kLowerBound;
  const Numbers times = overlaps ? numbers_of(chosen, period_of) : numbers_of(chosen, &LoopTurn::work);
  step.mean = mean_of(times);
  step.stdev = spread_of(times) * step.mean;
  step.steps = times.size();
  step.utilization = std::min(ratio(step.mean, mean_of(numbers_of(later, period_of))), 1.0);
  return step;
}

}  // namespace feedbench::fit

#include "search_figures.hpp"

namespace feedbench {

bool has_passed(const Goal& goal, const Summary& summary, const Trial& shortening) {
  if (summary.met_goal) return true;
  // A job does not earn its goal when the start that its figure leaves out hides too much. A shortened trial
  // leaves its start out on purpose, and the search lengthens it where that matters, so its figure alone
  // decides.
  const bool is_shortened = !shortening.overrides.empty();
  const double value = value_of(summary.figures, goal.figure).value_or(0);
  return is_shortened && !shortening.must_earn_goal && !summary.goal_earned && goal.margin(value) >= 0;
}

bool has_gained(const Goal& goal, double earlier_value, double later_value) {
  constexpr double kLeastGainOfThreshold = 0.01;
  const double earlier_margin = goal.margin(earlier_value);
  const double later_margin = goal.margin(later_value);
  // A figure that failed although it reached the goal was not earned, and is no measure for one that was.
  if (earlier_margin >= 0) return later_margin < 0;
  return later_margin >= earlier_margin + (kLeastGainOfThreshold * goal.threshold);
}

// At a limit, the goal's figure gets worse about in proportion to the load. An AU of 45% on 8 accelerators
// means that about 4 reach 90%.
double load_factor_to_goal(const Goal& goal, double value) {
  const bool higher_is_better = goal.direction == Goal::Direction::kAtLeast;
  return higher_is_better ? value / goal.threshold : goal.threshold / value;
}

}  // namespace feedbench

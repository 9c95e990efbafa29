#include "goodput.hpp"

#include <fmt/format.h>

#include "checkpoint/history.hpp"
#include "kinds/train.hpp"
#include "step_time.hpp"

namespace feedbench {
namespace {

constexpr const char* kGoodputCompute = "goodput_compute_seconds";
constexpr const char* kGoodputWall = "goodput_wall_seconds";

/// Such as "mean 1.5 s, longest 2.0 s".
std::string mean_and_longest(const Phases& saves, const char* counter) {
  double longest = 0;
  for (const Phase* save : saves) longest = std::max(longest, save->counter(counter));
  const double mean = total_counter(saves, counter) / static_cast<double>(saves.size());
  return fmt::format("mean {}, longest {}", format_duration(mean), format_duration(longest));
}

}  // namespace

std::optional<Goal> goal_of(const Training& training) {
  if (training.is_throughput_test()) return std::nullopt;
  Goal goal = au_goal(training.train.au_target_percent());
  if (training.train.goodput_target == 0) return goal;
  goal.figure = kGoodputFigure;
  goal.label = "goodput";
  goal.threshold = 100 * training.train.goodput_target;
  return goal;
}

void set_goodput_times(Phase& epoch, double compute_seconds, double wall_seconds) {
  epoch.counters[kGoodputCompute] = compute_seconds;
  epoch.counters[kGoodputWall] = wall_seconds;
}

std::optional<Goodput> goodput_of(const Training& training, const Run& run) {
  const Phases epochs = run.named(kEpochPhase);
  const bool is_wanted = training.workflow.checkpoint || training.train.goodput_target > 0;
  if (!is_wanted || training.is_throughput_test() || epochs.empty()) return std::nullopt;
  const Goodput goodput{.compute_seconds = total_counter(epochs, kGoodputCompute),
                        .wall_seconds = epochs.back()->counter(kGoodputWall),
                        .final_drain_seconds = epochs.back()->counter(kFinalDrainCounter)};
  // Such a run was stopped after its first step.
  if (goodput.compute_seconds <= 0 || goodput.wall_seconds <= 0) return std::nullopt;
  return goodput;
}

std::optional<double> restart_seconds_of(const Run& run) {
  const Phases loads = run.named(kLoadPhase);
  const Phases epochs = run.named(kEpochPhase);
  if (loads.empty() || epochs.empty()) return std::nullopt;
  return loads.front()->seconds + first_wait_of(*epochs.front());
}

std::string goodput_lines(const Training& training, const Goodput& goodput, const Run& run) {
  const double target = training.train.goodput_target;
  const std::string against = target > 0 ? fmt::format(" against a target of {:g}%", 100 * target) : "";
  std::string lines =
      fmt::format("Goodput {:.2f}%{}: {} of compute in {}\n", goodput.percent(), against,
                  format_duration(goodput.compute_seconds), format_duration(goodput.wall_seconds));
  const Phases saves = run.named(kSavePhase);
  if (saves.empty()) return lines;
  lines += fmt::format("  {}: stall {}; drain {}", counted(saves.size(), "save"),
                       mean_and_longest(saves, kStallCounter), mean_and_longest(saves, kDrainCounter));
  if (goodput.final_drain_seconds > 0)
    lines +=
        fmt::format("; the last ended {} after the last step", format_duration(goodput.final_drain_seconds));
  return lines + "\n";
}

}  // namespace feedbench

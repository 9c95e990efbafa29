#include "description.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "checkpoint/layout.hpp"

namespace feedbench {
namespace {

/// How long a run with saves takes when no step waits for its batch.
struct SaveArithmetic {
  std::vector<uint64_t> steps_before;  ///< Of each save.
  double steps = 0;
  double step_seconds = 0;
  double snapshot_seconds = 0;
  bool in_background = false;

  [[nodiscard]] double compute_seconds() const { return steps * step_seconds; }

  /// Until the last step has ended and the last save is complete, if writing one takes `save_seconds`.
  [[nodiscard]] double seconds_with(double save_seconds) const {
    double now = 0;
    double written_at = 0;
    uint64_t done = 0;
    for (const uint64_t next : steps_before) {
      now = std::max(now + (static_cast<double>(next - done) * step_seconds), written_at) + snapshot_seconds;
      written_at = now + save_seconds;
      if (!in_background) now = written_at;
      done = next;
    }
    return std::max(now + ((steps - static_cast<double>(done)) * step_seconds), written_at);
  }

  /// The longest that writing a save may take for that goodput, which is a fraction of 1. 0 if none is
  /// enough.
  [[nodiscard]] double longest_save_for(double goodput) const {
    // Goodput leaves out the first step.
    const double allowed_seconds = step_seconds + ((compute_seconds() - step_seconds) / goodput);
    constexpr int kHalvings = 40;
    double passing = 0;
    double failing = allowed_seconds;
    for (int round = 0; round < kHalvings; ++round) {
      const double middle = (passing + failing) / 2;
      if (seconds_with(middle) <= allowed_seconds) {
        passing = middle;
      } else {
        failing = middle;
      }
    }
    return passing;
  }
};

std::string format_rate(double bytes_per_second) { return format_bytes(bytes_per_second) + "/s"; }

/// What the saves add to the two lines of a run's duration and bandwidth.
struct SaveLines {
  double seconds = 0;     ///< Of the whole run.
  std::string duration;   ///< Follows "if storage keeps up".
  std::string bandwidth;  ///< Whole lines.
};

/// Storage keeps up with the saves if the goodput meets its target or, without one, that of AU.
SaveLines describe_saves(const Training& training, const CheckpointLayout& layout, double read_rate) {
  const TrainSettings& train = training.train;
  const SaveArithmetic run{.steps_before = training.planned_save_steps(layout.ranks()),
                           .steps = training.planned_steps(layout.ranks()),
                           .step_seconds = train.computation_time.expected(),
                           .snapshot_seconds = training.saves.snapshot_seconds(layout.max_bytes_per_rank()),
                           .in_background = training.saves.in_background};
  if (run.steps_before.empty()) return {.seconds = run.compute_seconds()};

  constexpr double kLeastTarget = 0.01;
  const double target =
      std::max(train.goodput_target > 0 ? train.goodput_target : train.au_target, kLeastTarget);
  const double save_seconds = run.longest_save_for(target);
  const double seconds = run.seconds_with(save_seconds);
  const std::string saves = counted(run.steps_before.size(), "save");
  SaveLines lines{
      .seconds = seconds,
      .duration = fmt::format(": {} of steps, and {} for {}", format_duration(run.compute_seconds()),
                              format_duration(seconds - run.compute_seconds()), saves)};
  if (save_seconds == 0) {
    lines.bandwidth =
        fmt::format("  and no rate of writes gives a goodput of {:g}% with {}\n", 100 * target, saves);
    return lines;
  }

  const auto bytes = static_cast<double>(layout.bytes());
  lines.bandwidth =
      fmt::format("  and {} of writes during a save, which then takes {}, for a goodput of {:g}%\n",
                  format_rate(bytes / save_seconds), format_duration(save_seconds), 100 * target);
  const double all_bytes =
      (read_rate * run.compute_seconds()) + (bytes * static_cast<double>(run.steps_before.size()));
  if (run.in_background)
    lines.bandwidth += fmt::format("  the reads go on meanwhile, which makes {}\n",
                                   format_rate(read_rate + (bytes / save_seconds)));
  lines.bandwidth +=
      fmt::format("  over the whole run, reads and writes come to {}\n", format_rate(all_bytes / seconds));
  return lines;
}

std::string duration_line(const Training& training, const SaveLines& saves) {
  const bool has_saves = !saves.duration.empty();
  if (training.duration_seconds > 0 && saves.seconds >= training.duration_seconds) {
    return fmt::format(
        "Duration:  {}, and the step {}\n", format_duration(training.duration_seconds),
        has_saves ? "and the save under way then; slow saves leave time for fewer" : "under way then");
  }
  return fmt::format("Duration:  {}{}, if storage keeps up{}\n", format_duration(saves.seconds),
                     has_saves ? " at most" : "", saves.duration);
}

/// The bytes a second that the steps ask for. The workload must have a compute time.
double read_rate_of(const Training& training, uint64_t ranks) {
  const auto samples_per_step = static_cast<double>(training.reader.batch_size * ranks);
  return samples_per_step * training.dataset.sample_bytes() / training.train.computation_time.expected();
}

/// The workload must have a compute time.
SaveLines time_with_saves(const Training& training, uint64_t ranks) {
  if (training.uses_checkpoints())
    return describe_saves(training, CheckpointLayout(training.checkpoint, ranks),
                          read_rate_of(training, ranks));
  return {.seconds = training.planned_steps(ranks) * training.train.computation_time.expected()};
}

}  // namespace

std::optional<double> planned_seconds(const Training& training, uint64_t ranks) {
  const std::optional<double> duration =
      training.duration_seconds > 0 ? std::optional(training.duration_seconds) : std::nullopt;
  if (training.is_throughput_test() || training.pass(kTrain, ranks).steps == 0) return duration;
  const double seconds = time_with_saves(training, ranks).seconds;
  return std::min(seconds, duration.value_or(seconds));
}

std::string describe_epochs(const Training& training, const Pass& pass) {
  const std::string steps = counted(pass.steps, "step");
  const std::string epochs = counted(training.train.epochs, "epoch");
  if (training.duration_seconds == 0) return fmt::format("{} of {}", epochs, steps);
  const std::string duration = format_duration(training.duration_seconds);
  if (training.is_open_ended()) return fmt::format("epochs of {} for {}", steps, duration);
  return fmt::format("{} of {} for at most {}", epochs, steps, duration);
}

std::string describe_training(const Training& training, const Scale& scale) {
  const TrainSettings& train = training.train;
  const Pass pass = training.pass(kTrain, scale.ranks);
  const double epoch_seconds = static_cast<double>(pass.steps) * train.computation_time.expected();
  const double epoch_bytes = static_cast<double>(pass.samples_used()) * training.dataset.sample_bytes();

  std::string out = training.dataset.describe();
  if (pass.steps == 0)
    return out + "Training:  its steps follow from the samples, which a run counts first\n";
  out += fmt::format("Training:  {}, {}, {} an epoch\n", counted(scale.ranks, "accelerator"),
                     describe_epochs(training, pass), format_bytes(epoch_bytes));
  if (training.is_flat_out)
    out +=
        "  flat out: with no compute time, saves or evaluations, and then probes of about 5 s, or 30 s on "
        "slow storage\n";
  if (training.uses_checkpoints()) {
    const CheckpointLayout layout(training.checkpoint, scale.ranks);
    out += layout.describe_plan(scale.hosts, {.saves = training.planned_save_steps(scale.ranks).size(),
                                              .loads = training.saves.restarts ? 1U : 0U});
  }
  if (training.workflow.checkpoint && training.has_open_number_of_steps())
    out += "  with no compute time, the storage's speed decides the number of saves\n";
  if (epoch_seconds == 0 && training.duration_seconds > 0)
    return out + fmt::format("Duration:  {}\n", format_duration(training.duration_seconds));
  if (epoch_seconds == 0)
    return out + "Duration:  as long as the reads take, since there is no compute time\n";

  const double read_rate = read_rate_of(training, scale.ranks);
  const SaveLines saves = time_with_saves(training, scale.ranks);
  out += duration_line(training, saves);
  out += fmt::format("Bandwidth: {} for 100% AU, and {} for the target of {:g}%\n", format_rate(read_rate),
                     format_rate(train.au_target * read_rate), train.au_target_percent());
  return out + saves.bandwidth;
}

}  // namespace feedbench

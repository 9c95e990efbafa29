#include "ineffective_settings.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"

namespace feedbench {
namespace {

/// Adds a warning where the user seems to expect checkpoints, and the schedule has none.
void warn_if_nothing_is_saved(const Job& job, const Training& training, uint64_t ranks, Strings& warnings) {
  const SaveSchedule& schedule = training.schedule;
  const uint64_t steps = training.pass(kTrain, ranks).steps;
  if (!training.workflow.checkpoint) {
    const bool asked_for_steps = schedule.steps_between > 0 && job.is_builtin &&
                                 job.user_chose({"checkpoint.steps_between_checkpoints"});
    if (asked_for_steps) {
      warnings.emplace_back("nothing will be saved: checkpoint.steps_between_checkpoints needs " +
                            as_setting("workflow.checkpoint=true"));
    }
    const std::map<std::string, bool> is_set_by_key{{"checkpoint.interval", schedule.interval_seconds > 0},
                                                    {"checkpoint.async", training.saves.in_background},
                                                    {"metric.goodput", training.seeks_goodput()}};
    for (const auto& [key, is_set] : is_set_by_key) {
      if (is_set && job.user_chose({key}) && !has(job.overridden, "workflow.checkpoint"))
        warnings.push_back(
            fmt::format("nothing will be saved: {} needs {}", key, as_setting("workflow.checkpoint=true")));
    }
    return;
  }
  if (schedule.interval_seconds > 0) {
    if (steps > 0 && training.planned_save_steps(ranks).empty()) {
      warnings.push_back(fmt::format(
          "nothing will be saved if storage keeps up: checkpoint.interval is {}, and the steps take {}",
          format_duration(schedule.interval_seconds),
          format_duration(training.planned_steps(ranks) * training.train.computation_time.expected())));
    }
    return;
  }
  const uint64_t counted_steps = schedule.counts_across_epochs ? steps * training.train.epochs : steps;
  if (schedule.steps_between > counted_steps) {
    warnings.push_back(
        fmt::format("nothing will be saved: checkpoint.steps_between_checkpoints is {}, and {} has only {}",
                    schedule.steps_between, schedule.counts_across_epochs ? "the run" : "an epoch",
                    counted(counted_steps, "step")));
  }
  // A built-in workload that is cut to fewer epochs is meant to leave out its later saves.
  const bool asked_for_saves = job.user_chose({"workflow.checkpoint", "checkpoint.checkpoint_after_epoch"});
  if (schedule.steps_between == 0 && schedule.after_epoch > training.train.epochs && asked_for_saves) {
    warnings.push_back(
        fmt::format("nothing will be saved: checkpoint.checkpoint_after_epoch is {}, and the run has only {}",
                    schedule.after_epoch, counted(training.train.epochs, "epoch")));
  }
}

/// The v3.0 loader has many files in flight with any O_DIRECT, and its DLIO only with the storage type
/// direct_fs.
void warn_if_more_in_flight_than_dlio(const Job& job, const Training& training, Strings& warnings) {
  constexpr const char* kWindow = "storage.storage_options.prefetch_window";
  const bool is_odirect_alone = training.storage.odirect && training.storage.type != "direct_fs";
  if (!is_odirect_alone || training.loader->name() != "pytorch-v3.0" || job.values.text(kWindow) != "0")
    return;
  warnings.push_back(
      fmt::format("with reader.odirect each read thread has many files in flight, where DLIO has 1; to "
                  "compare with it, add {}",
                  as_overrides({fmt::format("{}=1", kWindow)})));
}

}  // namespace

Strings warnings_of_ineffective_settings(const Job& job, const Training& training, uint64_t ranks) {
  Strings warnings;
  if (!training.is_flat_out) warn_if_nothing_is_saved(job, training, ranks, warnings);
  warn_if_more_in_flight_than_dlio(job, training, warnings);
  const auto pacing = job.values.get<CheckpointPacing>();
  if (pacing.seconds_between > 0) {
    warnings.emplace_back(
        "checkpoint.time_between_checkpoints has no effect in training, which saves by "
        "checkpoint.interval, checkpoint.steps_between_checkpoints or checkpoint.epochs_between_checkpoints");
  }
  if (pacing.rank_shift) {
    warnings.emplace_back(
        "checkpoint.recovery_rank_shift has no effect in training, where each rank loads its own part");
  }
  if (training.workflow.evaluation && training.train.evaluate_after_epoch > training.train.epochs) {
    warnings.push_back(
        fmt::format("nothing will be evaluated: evaluation.eval_after_epoch is {}, and the run has only {}",
                    training.train.evaluate_after_epoch, counted(training.train.epochs, "epoch")));
  }
  return warnings;
}

}  // namespace feedbench

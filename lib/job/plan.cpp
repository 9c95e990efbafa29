// What can be said of a job before any rank has started.

#include <fmt/core.h>

#include "checkpoint/schedule.hpp"
#include "dataset/shard.hpp"
#include "dataset/spec.hpp"
#include "job/job.hpp"
#include "train/train.hpp"

namespace feedbench {

namespace {

void check_checkpoints(const Workload& workload, uint64_t ranks) {
  const bool counted_saves = workload.checkpoint.saves + workload.checkpoint.loads > 0;
  if (!workload.checkpoints_only() && counted_saves) {
    throw usage_error(
        "this workload saves and loads a number of checkpoints, and has no dataset to generate or train on",
        "use `feedbench checkpoint`, or set checkpoint.num_checkpoints_write and num_checkpoints_read to 0");
  }
  if (workload.checkpoints_only() && !counted_saves) {
    throw usage_error("there is no checkpoint to save or to load",
                      "give --num-checkpoints-write, --num-checkpoints-read or both");
  }
  if (workload.simulated() && workload.checkpoint.loads > 0) {
    throw usage_error("simulated storage keeps no checkpoint to load", "pass --num-checkpoints-read 0");
  }
  if (workload.workflow.checkpoint && (workload.workflow.train || counted_saves) &&
      CheckpointLayout(workload, ranks).files_of(0).empty()) {
    throw usage_error("the model's checkpoint would be empty", "describe the model with the model.* keys");
  }
}

}  // namespace

std::string describe_checkpoints(const Workload& workload, uint64_t ranks, uint64_t hosts) {
  const CheckpointLayout layout(workload, ranks);
  const uint64_t saves = planned_saves(workload, Pass::of(workload, kTrain, ranks).steps).size();
  const uint64_t stored =
      workload.checkpoint.keep_last == 0 ? saves : std::min(saves, workload.checkpoint.keep_last + 1);
  const auto sized = [](uint64_t bytes) {
    return fmt::format("{} ({} bytes)", format_bytes(static_cast<double>(bytes)), bytes);
  };
  return fmt::format(
      "Checkpoint: {}\n  a rank writes at most {}\n  a host writes at most {}, with {}\n  {} and {}, in {} "
      "of {}\n",
      layout.describe(), sized(layout.most_bytes_of(1)), sized(layout.most_bytes_of(divide_up(ranks, hosts))),
      counted(hosts, "host"), counted(saves, "save"), counted(workload.checkpoint.loads, "load"),
      format_bytes(static_cast<double>(stored) * static_cast<double>(total_bytes(layout.all_files()))),
      workload.checkpoint.folder);
}

void check_job(const Job& job, uint64_t ranks) {
  if (job.ranks != 0 && job.ranks != ranks) {
    throw usage_error(fmt::format("the command asks for {}, but the launcher started {}",
                                  counted(job.ranks, "rank"), ranks),
                      "make the two counts agree, or type the feedbench command with no launcher in front");
  }
  if (!job.has_workload) return;
  const Workload workload = job.workload();
  if (job.verifies && !workload.has_files())
    throw usage_error("this workload has no dataset on storage to verify",
                      "checkpoints are verified as they are loaded");
  if (job.verifies) return;
  check_checkpoints(workload, ranks);
  if (workload.workflow.generate_data && workload.dataset.format == "raw") {
    throw usage_error("the format raw stands for files of your own, which feedbench does not generate",
                      "go straight to `feedbench run`");
  }
  if (!workload.workflow.generate_data && !workload.workflow.train && !workload.workflow.checkpoint) {
    throw usage_error("the workflow neither generates data, trains nor saves checkpoints",
                      "leave the workflow keys to the command");
  }
  if (workload.workflow.generate_data && workload.simulated()) {
    throw usage_error("simulated storage keeps no files, and needs no datagen",
                      "go straight to `feedbench run`");
  }
  if (workload.workflow.train) check_steps(workload, ranks);
}

std::string describe_plan(const Job& job, uint64_t ranks, uint64_t hosts) {
  if (!job.has_workload) return {};
  const Workload workload = job.workload();
  if (workload.checkpoints_only()) return describe_checkpoints(workload, ranks, hosts);
  const DatasetSpec spec = DatasetSpec::of(workload);
  std::string out =
      workload.synthetic()
          ? "Dataset:   synthetic, with no files\n"
          : fmt::format("Dataset:   {}\nFolder:    {}\nSize:      {}\n", spec.describe(),
                        workload.dataset.folder,
                        format_bytes(static_cast<double>(spec.all_files()) * spec.mean_file_size()));
  if (!workload.workflow.train) return out;
  const Pass pass = Pass::of(workload, kTrain, ranks);
  const double epoch_seconds = static_cast<double>(pass.steps) * workload.train.computation_time.expected();
  const double epoch_bytes = static_cast<double>(pass.samples_used()) * workload.dataset.record_length;
  out += fmt::format("Training:  {}, {} of {}, {} an epoch\n", counted(ranks, "accelerator"),
                     counted(workload.train.epochs, "epoch"), counted(pass.steps, "step"),
                     format_bytes(epoch_bytes));
  if (workload.workflow.checkpoint) out += describe_checkpoints(workload, ranks, hosts);
  if (epoch_seconds == 0)
    return out + "Duration:  as long as the reads take, since there is no compute time\n";
  return out + fmt::format(
                   "Duration:  {}, if storage keeps up\nBandwidth: {}/s for 100% AU, and {}/s for the target "
                   "of {:g}%\n",
                   format_duration(epoch_seconds * static_cast<double>(workload.train.epochs)),
                   format_bytes(epoch_bytes / epoch_seconds),
                   format_bytes(workload.au_target * epoch_bytes / epoch_seconds), 100 * workload.au_target);
}

}  // namespace feedbench

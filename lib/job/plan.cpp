// What can be said of a job before any rank has started.

#include <fmt/core.h>

#include "dataset/shard.hpp"
#include "dataset/spec.hpp"
#include "job/job.hpp"
#include "train/train.hpp"

namespace feedbench {

void check_job(const Job& job, uint64_t ranks) {
  if (job.ranks != 0 && job.ranks != ranks) {
    throw usage_error(fmt::format("the command asks for {}, but the launcher started {}",
                                  counted(job.ranks, "rank"), ranks),
                      "make the two counts agree, or type the feedbench command with no launcher in front");
  }
  if (!job.has_workload) return;
  const Workload workload = job.workload();
  if (!workload.workflow.generate_data && !workload.workflow.train) {
    throw usage_error("the workflow neither generates data nor trains",
                      "leave the workflow keys to the command");
  }
  if (workload.workflow.generate_data && workload.simulated()) {
    throw usage_error("simulated storage keeps no files, and needs no datagen",
                      "go straight to `feedbench run`");
  }
  if (workload.workflow.train) check_steps(workload, ranks);
}

std::string describe_plan(const Job& job, uint64_t ranks) {
  if (!job.has_workload) return {};
  const Workload workload = job.workload();
  const DatasetSpec spec = DatasetSpec::of(workload);
  std::string out =
      fmt::format("Dataset:   {}\nFolder:    {}\nSize:      {}\n", spec.describe(), workload.dataset.folder,
                  format_bytes(static_cast<double>(spec.all_files()) * spec.mean_file_size()));
  if (!workload.workflow.train) return out;
  const Pass pass = Pass::of(workload, kTrain, ranks);
  const double epoch_seconds = static_cast<double>(pass.steps) * workload.train.computation_time.expected();
  const double epoch_bytes = static_cast<double>(pass.samples_used()) * workload.dataset.record_length;
  out += fmt::format("Training:  {}, {} of {}, {} an epoch\n", counted(ranks, "accelerator"),
                     counted(workload.train.epochs, "epoch"), counted(pass.steps, "step"),
                     format_bytes(epoch_bytes));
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

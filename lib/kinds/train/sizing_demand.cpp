#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "checkpoint/layout.hpp"
#include "kinds/train/demand.hpp"
#include "sizing_sample_cost.hpp"

namespace feedbench {
namespace {

/// The training files that fill `bytes` on disk, of which the last may be only partly there.
uint64_t files_that_fill(const Dataset& dataset, double bytes) {
  const double file_bytes = typical_file_bytes(dataset);
  const double sample_bytes = file_bytes / static_cast<double>(dataset.spec.kind.samples_per_file);
  if (bytes < sample_bytes) {
    throw usage_error(fmt::format("a dataset of {} is smaller than one sample of {}", format_bytes(bytes),
                                  format_bytes(sample_bytes)),
                      "check the unit of --dataset-size");
  }
  return static_cast<uint64_t>(std::ceil(bytes / file_bytes));
}

/// The steps of an epoch over so many files.
double epoch_steps_of(const Training& training, uint64_t files, uint64_t ranks) {
  const TrainingShape shape = training.shape();
  const double samples = static_cast<double>(files) * static_cast<double>(shape.samples_per_file);
  const double steps = std::floor(samples / static_cast<double>(shape.batch_size * ranks));
  return shape.step_limit > 0 ? std::min(steps, static_cast<double>(shape.step_limit)) : steps;
}

ReadDemand read_demand(const Job& job, const Training& training, uint64_t files, uint64_t ranks) {
  constexpr double kFramingShare = 0.03;  // What headers, framing and rounded shapes may add or take.
  const bool keeps_files = lower(job.values.text("reader.read_type")) == "memory";
  ReadDemand reads{.samples_per_second = static_cast<double>(training.reader.batch_size) /
                                         training.train.computation_time.expected(),
                   .au_target = training.train.au_target,
                   .record_bytes = training.dataset.sample_bytes(),
                   .sample = cost_of_sample(training, ranks, keeps_files),
                   .files = files,
                   .epoch_steps = epoch_steps_of(training, files, ranks),
                   .is_mapped = training.storage.mapped && training.traits.mounted};
  const bool is_alike =
      std::abs(reads.sample.bytes - reads.record_bytes) <= kFramingShare * reads.record_bytes;
  if (is_alike) reads.sample.bytes = reads.record_bytes;
  return reads;
}

/// The seconds of training from one save to the next, by whichever of the job's schedules saves most often.
double seconds_between_saves(const Training& training, double epoch_steps) {
  const SaveSchedule& schedule = training.schedule;
  const double step_seconds = training.train.computation_time.expected();
  double steps = static_cast<double>(schedule.epochs_between) * std::max(epoch_steps, 1.0);
  if (schedule.steps_between > 0) steps = static_cast<double>(schedule.steps_between);
  if (schedule.interval_seconds > 0) {
    const double by_time = std::ceil(schedule.interval_seconds / step_seconds);
    steps = schedule.steps_between > 0 ? std::min(steps, by_time) : by_time;
  }
  return steps * step_seconds;
}

/// The bytes of a checkpoint, and those that the ranks of the model's other copies read again.
double restart_bytes_of(const CheckpointLayout& layout, const ModelSettings& model) {
  const uint64_t later_ranks = layout.ranks() - std::min(layout.ranks(), model.ranks_per_copy());
  uint64_t shared_bytes = 0;
  if (later_ranks > 0) {
    for (const FileReads& file : layout.reads_of(layout.ranks() - 1, layout))
      shared_bytes += file.shared_bytes;
  }
  return static_cast<double>(layout.bytes()) +
         (static_cast<double>(shared_bytes) * static_cast<double>(later_ranks));
}

/// This is the limit that --dry-run's figure approaches as the run grows longer.
SaveDemand save_demand(const Training& training, const Scale& scale, double training_seconds) {
  constexpr double kLeastTarget = 0.01;
  const TrainSettings& train = training.train;
  const CheckpointLayout layout(training.checkpoint, scale.ranks);
  layout.check_not_empty();
  SaveDemand saves{.bytes = layout.bytes(),
                   .host_bytes = layout.max_bytes_per_host(scale.hosts),
                   .restart_bytes = restart_bytes_of(layout, training.checkpoint.model),
                   .keep_last = training.checkpoint.keep_last,
                   .in_background = training.saves.in_background,
                   .goodput_target = std::max(
                       train.goodput_target > 0 ? train.goodput_target : train.au_target, kLeastTarget),
                   .training_seconds = training_seconds,
                   .snapshot_seconds = training.saves.snapshot_seconds(layout.max_bytes_per_rank())};

  // What may be lost at each save. A save in the background also has the time of the steps beside it.
  const double stall_seconds = (training_seconds / saves.goodput_target) - training_seconds;
  const double spare_seconds = stall_seconds - saves.snapshot_seconds;
  saves.save_seconds = saves.in_background ? training_seconds + spare_seconds : spare_seconds;
  if (spare_seconds >= 0 && saves.save_seconds > 0) return saves;
  const std::string reason =
      saves.in_background
          ? fmt::format("the copy to host memory alone takes {} after every {}",
                        format_duration(saves.snapshot_seconds), format_duration(training_seconds))
          : "every save stops the accelerators";
  throw usage_error(
      fmt::format("no rate of writes gives a goodput of {:g}%, since {}", 100 * saves.goodput_target, reason),
      "set a lower metric.goodput");
}

}  // namespace

Demand demand_of(const Job& job, const Registry& registry, const DemandQuestion& question) {
  const Training training = Training::of(job, registry);
  const Dataset& dataset = training.dataset;
  Demand demand{.dataset_bytes = question.dataset_bytes};
  if (!question.has_steps) {
    demand.saves = save_demand(training, question.scale, training.schedule.interval_seconds);
    return demand;
  }
  if (training.is_throughput_test()) {
    throw usage_error("with no compute time, the job takes whatever the storage gives, and has no size",
                      "set train.computation_time to the seconds of a step");
  }

  uint64_t files = dataset.spec.files[kTrain];
  if (dataset.has_files()) {
    if (question.dataset_bytes > 0) {
      files = files_that_fill(dataset, question.dataset_bytes);
    } else {
      const double file_bytes = dataset.spec.mean_file_size(*dataset.formats);
      demand.dataset_bytes = std::round(static_cast<double>(dataset.spec.all_files()) * file_bytes);
    }
    demand.reads = read_demand(job, training, files, question.scale.ranks);
  }
  if (training.workflow.checkpoint) {
    const double epoch_steps = epoch_steps_of(training, files, question.scale.ranks);
    demand.saves = save_demand(training, question.scale, seconds_between_saves(training, epoch_steps));
  }
  return demand;
}

}  // namespace feedbench

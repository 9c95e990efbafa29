#include "sizing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "checkpoint/layout.hpp"

namespace feedbench {
namespace {

void check_pass(const Pass& pass, uint64_t least) {
  if (pass.steps >= least) return;
  const bool train = pass.split == kTrain;
  const uint64_t files = divide_up(least * pass.batch_size * pass.ranks, pass.samples_per_file);
  throw usage_error(
      fmt::format("{} give {} only {} {}, and at least {} are needed: that takes {}",
                  counted(pass.files, "file"), counted(pass.ranks, "accelerator"),
                  counted(pass.steps, "step"), train ? "an epoch" : "an evaluation", least,
                  counted(files, "file")),
      fmt::format("use fewer accelerators, or at least --param dataset.{}={}; `feedbench datasize` gives the "
                  "size for a result that can be trusted",
                  train ? "num_files_train" : "num_files_eval", files));
}

/// What datagen would write for so many training files, with the workload's evaluation files.
double bytes_on_disk(const Dataset& dataset, uint64_t train_files) {
  constexpr double kLargestCount = 1.8e19;  // Just below 2^64.
  if (!dataset.has_files()) return 0;
  DatasetSpec spec = dataset.spec;
  spec.files[kTrain] = train_files;
  const double bytes = static_cast<double>(spec.all_files()) * spec.mean_file_size(*dataset.formats);
  return std::min(std::round(bytes), kLargestCount);
}

/// MLPerf Storage counts the samples' bytes alone. Its figure stands where that is the size on disk too, but
/// for a little framing.
uint64_t gib_to_show(const DatasetSize& size, double on_disk) {
  constexpr double kFraming = 0.03;
  const double gib = on_disk / kGiB;
  const auto of_samples = static_cast<double>(size.gib);
  // That figure is rounded down.
  const bool alike = gib >= (1 - kFraming) * of_samples && gib < ((1 + kFraming) * of_samples) + 1;
  return alike ? size.gib : static_cast<uint64_t>(gib);
}

}  // namespace

void check_steps(const Training& training, uint64_t ranks) {
  const TrainSettings& train = training.train;
  const uint64_t least = train.excluded.start + train.excluded.end + 1;
  if (train.step_limit > 0 && train.step_limit < least) {
    throw usage_error(fmt::format("train.total_training_steps leaves {}, and AU needs {}",
                                  counted(train.step_limit, "step"), least),
                      "raise it");
  }
  check_pass(training.pass(kTrain, ranks), least);
  if (training.workflow.evaluation) check_pass(training.pass(kValid, ranks), 1);
}

std::string describe_training(const Training& training, const Scale& scale) {
  const TrainSettings& train = training.train;
  const Pass pass = training.pass(kTrain, scale.ranks);
  const double epoch_seconds = static_cast<double>(pass.steps) * train.computation_time.expected();
  const double epoch_bytes =
      static_cast<double>(pass.samples_used()) * training.dataset.spec.kind.record_length;
  std::string out = training.dataset.describe();
  out += fmt::format("Training:  {}, {} of {}, {} an epoch\n", counted(scale.ranks, "accelerator"),
                     counted(train.epochs, "epoch"), counted(pass.steps, "step"), format_bytes(epoch_bytes));
  if (training.workflow.checkpoint) {
    out += CheckpointLayout(training.checkpoint, scale.ranks)
               .describe_plan(scale.hosts, {.saves = training.planned_saves(scale.ranks).size()});
  }
  if (epoch_seconds == 0)
    return out + "Duration:  as long as the reads take, since there is no compute time\n";
  const double full_rate = epoch_bytes / epoch_seconds;
  out += fmt::format("Duration:  {}, if storage keeps up\n",
                     format_duration(epoch_seconds * static_cast<double>(train.epochs)));
  return out + fmt::format("Bandwidth: {}/s for 100% AU, and {}/s for the target of {:g}%\n",
                           format_bytes(full_rate), format_bytes(train.au_target * full_rate),
                           100 * train.au_target);
}

Answer size_dataset(const Job& job, const Registry& registry, const SizeQuestion& question) {
  const Training training = Training::of(job, registry);
  const TrainingShape shape = training.shape();
  const ClientMemory memory = question.memory();
  const DatasetSize size = required_dataset(shape, question.scale.ranks, memory.gib);
  const double on_disk = bytes_on_disk(training.dataset, size.files);
  const uint64_t gib = training.dataset.has_files() ? gib_to_show(size, on_disk) : size.gib;
  std::string text = fmt::format("Client memory: {:.1f} GiB, {}\n", memory.gib, memory.explanation);
  text += fmt::format(
      "Dataset: {}, {} GiB, set by {}\n", counted(size.files, "file"), gib,
      size.set_by_memory ? "five times the clients' memory" : "the steps that an epoch must have");
  text += fmt::format("On disk: {}\n", format_bytes(on_disk));
  text += fmt::format("Run time: {} for {}, if storage keeps up\n", counted(size.minutes, "minute"),
                      counted(shape.epochs, "epoch"));
  text += fmt::format("Pass this to datagen and run: --param dataset.num_files_train={}\n", size.files);
  return {.text = text,
          .json = text_of({{"num_files_train", size.files},
                           {"size_GB", gib},
                           {"bytes_on_disk", static_cast<uint64_t>(on_disk)},
                           {"minutes", size.minutes},
                           {"client_memory_GB", memory.gib},
                           {"client_memory_source", memory.stated ? "stated" : "measured"},
                           {"set_by", size.set_by_memory ? "memory" : "steps"}})};
}

Listing list_training(const Job& job, const Registry& registry) {
  const Training training = Training::of(job, registry);
  const TrainingShape shape = training.shape();
  const std::string& format = training.dataset.spec.kind.format;
  const double rate = shape.record_length * static_cast<double>(shape.batch_size) / shape.step_seconds;
  const double target = 100 * training.train.au_target;
  return {
      .cells = {format, format_bytes(shape.record_length), std::to_string(shape.batch_size),
                format_duration(shape.step_seconds), fmt::format("{:g}%", target), format_bytes(rate) + "/s"},
      .json = text_of({{"kind", "training"},
                       {"format", format},
                       {"record_length_bytes", shape.record_length},
                       {"batch_size", shape.batch_size},
                       {"computation_time", shape.step_seconds},
                       {"au_target_percentage", target},
                       {"bytes_per_second", rate}})};
}

}  // namespace feedbench

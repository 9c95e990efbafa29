#include "sizing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/advice.hpp"
#include "base/json.hpp"
#include "checkpoint/layout.hpp"

namespace feedbench {
namespace {

/// Throws a usage error, which says how many files it would take, when a pass has too few steps.
void check_pass(const Pass& pass, uint64_t least_steps, const Training& training) {
  if (pass.steps >= least_steps) return;
  const char* pass_noun = pass.split == kTrain ? "an epoch" : "an evaluation";
  const char* files_key = pass.split == kTrain ? "num_files_train" : "num_files_eval";
  if (pass.workers > 0 || training.may_find_other_counts()) {
    const char* dropping = pass.workers > 0 ? "; each worker makes batches from its own files alone" : "";
    throw usage_error(fmt::format("{} in {} give {} only {} {}, and at least {} are needed{}",
                                  counted(pass.samples(), "sample"), counted(pass.files(), "file"),
                                  counted(pass.ranks, "accelerator"), counted(pass.steps, "step"), pass_noun,
                                  least_steps, dropping),
                      fmt::format("use fewer accelerators, a smaller reader.batch_size{}, or more files",
                                  pass.workers > 1 ? " or reader.read_threads" : ""));
  }
  const uint64_t files_needed =
      divide_up(least_steps * pass.batch_size * pass.ranks, pass.samples_per_file());
  throw usage_error(
      fmt::format("{} give {} only {} {}, and at least {} are needed: that takes {}",
                  counted(pass.files(), "file"), counted(pass.ranks, "accelerator"),
                  counted(pass.steps, "step"), pass_noun, least_steps, counted(files_needed, "file")),
      fmt::format(
          "use fewer accelerators, or at least {}; {} gives the size for a result that can be trusted",
          as_overrides({fmt::format("dataset.{}={}", files_key, files_needed)}),
          datasize_command(training.edition)));
}

/// The bytes that datagen would write for `train_files` training files and the workload's evaluation files.
double bytes_on_disk(const Dataset& dataset, uint64_t train_files) {
  constexpr double kLargestCount = 1.8e19;  // Just below 2^64, so that the result fits a uint64_t.
  if (!dataset.has_files()) return 0;
  DatasetSpec spec = dataset.spec;
  spec.files[kTrain] = train_files;
  const double bytes = static_cast<double>(spec.all_files()) * spec.mean_file_size(*dataset.formats);
  return std::min(std::round(bytes), kLargestCount);
}

/// The dataset's size as `datasize` shows it. MLPerf Storage counts the samples' bytes alone. Its figure is
/// shown where the files are about that large too, and otherwise the size of the files is.
uint64_t gib_to_show(const DatasetSize& size, double disk_bytes) {
  constexpr double kFramingShare = 0.03;  // What the files' headers and the samples' framing may add.
  const double disk_gib = disk_bytes / kGiB;
  const auto sample_gib = static_cast<double>(size.gib);
  const double least_gib = (1 - kFramingShare) * sample_gib;
  const double most_gib = ((1 + kFramingShare) * sample_gib) + 1;  // `size.gib` was rounded down.
  const bool is_alike = disk_gib >= least_gib && disk_gib < most_gib;
  return is_alike ? size.gib : static_cast<uint64_t>(disk_gib);
}

/// The space that a whole job needs besides its dataset. Throws a usage error when the ranks do not fit the
/// model.
std::string checkpoints_line(const Training& training, uint64_t ranks) {
  const auto bytes = static_cast<double>(CheckpointLayout(training.checkpoint, ranks).bytes());
  const uint64_t keep_last = training.checkpoint.keep_last;
  if (keep_last == 0) return fmt::format("Checkpoints: {} more for each save\n", format_bytes(bytes));
  return fmt::format("Checkpoints: {} more, for {} of {} each\n",
                     format_bytes(bytes * static_cast<double>(keep_last + 1)), keep_last + 1,
                     format_bytes(bytes));
}

}  // namespace

void check_step_limit(const Training& training) {
  const TrainSettings& train = training.train;
  if (train.step_limit == 0 || train.step_limit >= train.fewest_steps_for_au()) return;
  throw usage_error(fmt::format("train.total_training_steps leaves {}, and AU needs {}",
                                counted(train.step_limit, "step"), train.fewest_steps_for_au()),
                    "raise it");
}

void check_steps(const Training& training, uint64_t ranks) {
  check_pass(training.pass(kTrain, ranks), training.train.fewest_steps_for_au(), training);
  if (training.workflow.evaluation) check_pass(training.pass(kValid, ranks), 1, training);
}

Answer size_dataset(const Job& job, const Registry& registry, const SizeQuestion& question) {
  const Training training = Training::of(job, registry);
  const TrainingShape shape = training.shape();
  const ClientMemory memory = question.memory();
  const DatasetSize size = required_dataset(shape, question.scale.ranks, memory.gib, question.rules);
  const double on_disk = bytes_on_disk(training.dataset, size.files);
  const uint64_t gib = training.dataset.has_files() ? gib_to_show(size, on_disk) : size.gib;
  std::string text = fmt::format("Client memory: {:.1f} GiB, {}\n", memory.gib, memory.explanation);
  text += fmt::format(
      "Dataset: {}, {} GiB, set by {}\n", counted(size.files, "file"), gib,
      size.set_by_memory ? "five times the clients' memory" : "the steps that an epoch must have");
  text += fmt::format("On disk: {}\n", format_bytes(on_disk));
  if (training.workflow.checkpoint && training.seeks_goodput())
    text += checkpoints_line(training, question.scale.ranks);
  constexpr double kSecondsInAMinute = 60;
  uint64_t minutes = size.minutes;
  const auto duration_minutes =
      static_cast<uint64_t>(std::ceil(training.duration_seconds / kSecondsInAMinute));
  if (duration_minutes > 0 && duration_minutes <= minutes) {
    minutes = duration_minutes;
    text += fmt::format("Run time: {}, as run.duration says\n", counted(minutes, "minute"));
  } else {
    text += fmt::format("Run time: {} for {}, if storage keeps up\n", counted(minutes, "minute"),
                        counted(shape.epochs, "epoch"));
  }
  text += fmt::format("Pass this to datagen and run: --param dataset.num_files_train={}\n", size.files);
  return {.text = text,
          .json = text_of({{"num_files_train", size.files},
                           {"size_GB", gib},
                           {"bytes_on_disk", static_cast<uint64_t>(on_disk)},
                           {"minutes", minutes},
                           {"client_memory_GB", memory.gib},
                           {"client_memory_source", name_of(memory.source)},
                           {"set_by", size.set_by_memory ? "memory" : "steps"}})};
}

Listing list_training(const Job& job, const Registry& registry) {
  const Training training = Training::of(job, registry);
  const TrainingShape shape = training.shape();
  const std::string& format = training.dataset.spec.kind.format;
  const double bytes_per_second =
      shape.record_length * static_cast<double>(shape.batch_size) / shape.step_seconds;
  const double target = training.train.au_target_percent();
  std::string target_cell = fmt::format("{:g}%", target);
  Json json{{"kind", "training"},
            {"format", format},
            {"record_length_bytes", shape.record_length},
            {"batch_size", shape.batch_size},
            {"computation_time", shape.step_seconds},
            {"au_target_percentage", target},
            {"bytes_per_second", bytes_per_second}};
  if (training.seeks_goodput()) {
    const double goodput_target = 100 * training.train.goodput_target;
    target_cell = fmt::format("goodput {:g}%", goodput_target);
    json["goodput_target_percentage"] = goodput_target;
  }
  return {.cells = {format, format_bytes(shape.record_length), std::to_string(shape.batch_size),
                    format_duration(shape.step_seconds), target_cell, format_bytes(bytes_per_second) + "/s"},
          .json = text_of(json)};
}

}  // namespace feedbench

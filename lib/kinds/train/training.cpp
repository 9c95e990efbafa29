#include "training.hpp"

#include <cmath>

#include "bench/ceiling.hpp"
#include "bench/duration.hpp"
#include "checkpoint/layout.hpp"
#include "config/value_types.hpp"
#include "dataset/generate.hpp"

namespace feedbench {
namespace {

/// The least CPU time that one rank's readers take, over wall time.
double busy_cpus_of(const Training& training) {
  // About what one core reads and verifies from the page cache. A real file system's client takes more.
  constexpr double kBytesPerCpuSecond = 4.0 * kGiB;
  if (training.is_throughput_test()) return std::max(1.0, static_cast<double>(training.reader.read_threads));
  const TrainingShape shape = training.shape();
  return static_cast<double>(shape.batch_size) * shape.record_length / shape.step_seconds /
         kBytesPerCpuSecond;
}

}  // namespace

// clang-format off
Keys TrainSettings::keys() {
  return Keys{
    {"model.name", "default", "The workload's name in results", text(model), {"model"}},
    {"metric.au", "0.9", "The least accelerator utilization (AU) that passes, as a fraction of 1", number(au_target, 0, 1)},
    {"metric.goodput", "0", "The least goodput that passes, as a fraction of 1, which is then the goal in place of AU; 0 is off", number(goodput_target, 0, 1)},
    {"train.epochs", "1", "Passes over the dataset", whole(epochs, 1, kMostEpochs)},
    {"train.total_training_steps", "-1", "The most steps in each epoch, not in the whole run; -1 is no limit", whole(step_limit, -1, 1e12)},
    {"train.seed", "123", "The seed for shuffling, and for times that are drawn from a distribution", whole(seed, 0, 1e15)},
    {"train.seed_change_epoch", "true", "Shuffle into a different order in each epoch", flag(seed_changes)},
    {"evaluation.eval_after_epoch", "1", "The first epoch that is followed by an evaluation", whole(evaluate_after_epoch, 0, 1e6)},
    {"evaluation.epochs_between_evals", "1", "Epochs from one evaluation to the next", whole(epochs_between_evaluations, 0, 1e6)},
    {"output.metric.exclude_start_steps", "1", "The number of steps at the start of each epoch that AU leaves out",
     whole(excluded.start, 0, 1e12), {"metric.exclude_start_steps"}},
    {"output.metric.exclude_end_steps", "0", "The number of steps at the end of each epoch that AU leaves out",
     whole(excluded.end, 0, 1e12), {"metric.exclude_end_steps"}},
  } + computation_time.keys("train.computation_time", "Compute time of a step")
    + evaluation_time.keys("evaluation.eval_time", "Compute time of an evaluation step");
}
// clang-format on

Training Training::of(const Job& job, const Registry& registry, const DatasetFacts& facts) {
  const Values& values = job.values;
  Dataset dataset = Dataset::of(values, registry.formats).with_counts(facts.counts);
  // The rules have judged the workload's own numbers, so the run must not adopt whatever the folder holds.
  if (job.division && job.division->name != DivisionName::kNone) dataset.takes_all_files = false;
  if (!job.options.sample_counts.empty()) dataset.sample_counts = job.options.sample_counts;
  const bool has_found_files = facts.counts[kTrain].files() > 0;
  const FileTraits files = FileTraits::of(dataset.format(), has_found_files ? facts.uneven : dataset.uneven);
  const BackendTraits& traits = registry.measured_backend(job).traits;
  Training training{.train = values.get<TrainSettings>(),
                    .workflow = values.get<Workflow>(),
                    .dataset = std::move(dataset),
                    .reader = values.get<ReaderSettings>(),
                    .storage = values.get<StorageSettings>(),
                    .traits = traits,
                    .loader = make_loader_model(registry.loaders, values, traits, files),
                    .checkpoint = CheckpointSettings::of(values),
                    .schedule = values.get<SaveSchedule>(),
                    .saves = values.get<SavesInTraining>(),
                    .duration_seconds = values.get<DurationSettings>().seconds,
                    .is_flat_out = values.get<FlatOutSettings>().is_on,
                    .explains = job.options.explain,
                    .edition = job.options.edition};
  training.checkpoint.saves_by_time = training.schedule.interval_seconds > 0;
  if (job.ignores_count("train.epochs")) training.train.epochs = kMostEpochs;
  training.train.computation_time.check("train.computation_time");
  training.train.evaluation_time.check("evaluation.eval_time");
  training.paced_step_seconds = training.train.computation_time.expected();
  if (training.is_flat_out) {
    training.train.computation_time = {};
    training.reader.preprocess_time = {};
    training.reader.handover_time = 0;
  }
  return training;
}

Training Training::with_more_threads(const Job& job, const Registry& registry, const DatasetFacts& facts) {
  const uint64_t threads = job.values.get<ReaderSettings>().read_threads;
  const uint64_t doubled = std::clamp<uint64_t>(2 * threads, 2, kMostReadThreads);
  Job changed = job;
  changed.values.set("reader.read_threads", std::to_string(doubled));
  return of(changed, registry, facts);
}

bool Training::may_find_other_counts() const {
  const bool may_differ = dataset.takes_all_files || !dataset.has_one_sample_a_file();
  return has_stored_files() && !workflow.generate_data && dataset.may_be_counted() && may_differ;
}

Pass Training::pass(Split split, uint64_t ranks) const {
  const Pass all{.split = split,
                 .counts = dataset.counts[split],
                 .batch_size = split == kTrain ? reader.batch_size : reader.eval_batch_size,
                 .ranks = ranks,
                 .workers = loader->workers_with_own_batches()};
  return all.with_steps(split == kTrain ? train.step_limit : 0);
}

Shuffle Training::shuffle(uint64_t epoch, uint64_t run_seed) const {
  // The labels give the two shuffles different seeds.
  constexpr uint64_t kFileLabel = 0;
  constexpr uint64_t kSampleLabel = 1;
  const auto seed_for = [&](Shuffling mode, uint64_t label) -> std::optional<uint64_t> {
    if (mode == Shuffling::kOff) return std::nullopt;
    if (mode == Shuffling::kRandom) return derive_seed(derive_seed(run_seed, label), epoch);
    const uint64_t order_of_epoch = train.seed_changes ? epoch : 1;
    return derive_seed(derive_seed(train.seed, label), order_of_epoch);
  };
  return {.files = seed_for(reader.file_shuffle, kFileLabel),
          .samples = seed_for(reader.sample_shuffle, kSampleLabel)};
}

bool Training::evaluates_after(uint64_t epoch) const {
  if (!workflow.evaluation || epoch < train.evaluate_after_epoch) return false;
  const uint64_t interval = std::max<uint64_t>(train.epochs_between_evaluations, 1);
  return (epoch - train.evaluate_after_epoch) % interval == 0;
}

std::string Training::epoch_title(uint64_t epoch) const {
  return is_open_ended() ? fmt::format("Epoch {}", epoch) : fmt::format("Epoch {}/{}", epoch, train.epochs);
}

double Training::planned_steps(uint64_t ranks) const {
  const uint64_t epoch_steps = pass(kTrain, ranks).steps;
  const double all_steps = static_cast<double>(epoch_steps) * static_cast<double>(train.epochs);
  if (duration_seconds == 0 || epoch_steps == 0) return all_steps;
  if (!is_throughput_test())
    return std::min(all_steps, std::ceil(duration_seconds / train.computation_time.expected()));
  if (!is_open_ended()) return all_steps;

  // `planned_save_steps` then puts a save by time at the end of each epoch.
  double epochs = schedule.interval_seconds > 0 ? std::ceil(duration_seconds / schedule.interval_seconds) : 0;
  if (schedule.goes_by_count())
    epochs = std::max(epochs, schedule.epochs_for(checkpoint.keep_last + 1, epoch_steps));
  return std::min(all_steps, epochs * static_cast<double>(epoch_steps));
}

std::vector<uint64_t> Training::planned_save_steps(uint64_t ranks) const {
  constexpr size_t kMostSaves = 1'000'000;
  constexpr double kMostSteps = 1e18;
  const uint64_t epoch_steps = pass(kTrain, ranks).steps;
  if (!workflow.checkpoint || epoch_steps == 0) return {};
  const auto all_steps = static_cast<uint64_t>(std::min(planned_steps(ranks), kMostSteps));
  auto interval_steps = static_cast<uint64_t>(kMostSteps);
  if (schedule.interval_seconds > 0 && is_throughput_test()) {
    interval_steps = epoch_steps;
  } else if (schedule.interval_seconds > 0) {
    const double steps = std::ceil(schedule.interval_seconds / train.computation_time.expected());
    interval_steps = static_cast<uint64_t>(std::min(steps, kMostSteps));
  }

  std::vector<uint64_t> steps_before;
  uint64_t done = 0;
  while (done < all_steps) {
    const uint64_t epoch_start = done - (done % epoch_steps);
    const std::optional<uint64_t> by_count =
        schedule.next_save(epoch_steps, (done / epoch_steps) + 1, done - epoch_start);
    const uint64_t by_time = (steps_before.empty() ? 0 : steps_before.back()) + interval_steps;
    done = std::min(epoch_start + by_count.value_or(epoch_steps), by_time);
    if (done <= all_steps && (by_count || done == by_time)) steps_before.push_back(done);
    if (steps_before.size() > kMostSaves)
      throw usage_error("the run would save over a million checkpoints",
                        "save less often, or lower train.epochs");
  }
  return steps_before;
}

Strings Training::planned_saves(uint64_t ranks) const {
  const uint64_t epoch_steps = pass(kTrain, ranks).steps;
  Strings names;
  for (const uint64_t steps : planned_save_steps(ranks))
    names.push_back(checkpoint_name(((steps - 1) / epoch_steps) + 1, ((steps - 1) % epoch_steps) + 1));
  return names;
}

Needs Training::needs(uint64_t ranks) const {
  const LoaderNeeds readers = loader->needs(dataset, pass(kTrain, ranks));
  Needs needs{.threads = readers.threads,
              .open_files = readers.open_files,
              .buffer_bytes = readers.buffer_bytes,
              .cpus = std::max<uint64_t>(reader.read_threads, 2),
              .busy_cpus = busy_cpus_of(*this),
              .how_to_lower = "lower reader.read_threads, or for memory reader.transfer_size"};
  StorageLoad& on_data = needs.loads[kDataFolderKey];
  if (workflow.generate_data) on_data = generation_load(dataset);
  on_data.readers = readers.open_files / traits.descriptors_per_file;
  if (workflow.checkpoint) ++needs.threads;
  if (uses_checkpoints())
    needs.loads[kCheckpointFolderKey] = CheckpointLayout(checkpoint, ranks).storage_load();
  return needs;
}

TrainingShape Training::shape() const {
  return {.files = dataset.spec.files[kTrain],
          .samples_per_file = dataset.spec.kind.samples_per_file,
          .record_length = dataset.spec.kind.record_length,
          .batch_size = reader.batch_size,
          .step_limit = train.step_limit,
          .step_seconds = train.computation_time.expected(),
          .epochs = train.epochs};
}

StepCounting Training::counting() const {
  return {
      .batch_size = reader.batch_size, .eval_batch_size = reader.eval_batch_size, .excluded = train.excluded};
}

StatedWorkload Training::stated(const DatasetFacts& facts) const {
  const SampleCounts& for_training =
      facts.counts[kTrain].files() > 0 ? facts.counts[kTrain] : dataset.counts[kTrain];
  return {.train_files = for_training.files(),
          .eval_files =
              facts.counts[kValid].files() > 0 ? facts.counts[kValid].files() : dataset.spec.files[kValid],
          .samples_per_file = for_training.per_file(),
          .unequal_samples = for_training.are_equal() ? 0 : for_training.total(),
          .record_length = facts.record_length > 0 ? facts.record_length : dataset.sample_bytes(),
          .loader = loader->name(),
          .checksums = storage.checksums,
          .au_target = train.au_target};
}

}  // namespace feedbench

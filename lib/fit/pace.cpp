#include "pace.hpp"

#include <cmath>
#include <map>

#include "readers.hpp"

namespace feedbench::fit {
namespace {

constexpr double kMostWorkers = 1024;
constexpr double kLongestStep = 3600;

/// In seconds, as the workload has it.
double as_seconds(double seconds) { return std::round(std::clamp(seconds, 0.0, kLongestStep) * 1e6) / 1e6; }
double as_step(double seconds) { return std::max(with_digits(as_seconds(seconds), 4), 1e-6); }

/// The loop's turns, without those in which it saved or used another loader.
std::vector<LoopTurn> turns_of_loops(std::vector<Wait> waits, const Saves& saves) {
  std::ranges::stable_sort(waits, {}, &Wait::process);
  std::vector<LoopTurn> turns;
  bool is_after_gap = true;
  for (size_t at = 0; at + 1 < waits.size(); ++at) {
    const Wait& wait = waits[at];
    const Wait& next = waits[at + 1];
    const auto save =
        std::ranges::partition_point(saves, [&](const Save& each) { return each.time.end < wait.time.end; });
    const bool has_saved = save != saves.end() && save->time.start < next.time.start;
    const bool is_plain = wait.samples > 0 && next.process == wait.process && !next.follows_other_work &&
                          !has_saved && next.time.start >= wait.time.end;
    if (is_plain) {
      turns.push_back({.wait = static_cast<double>(wait.time.end - wait.time.start) / kNanosecondsPerSecond,
                       .work = static_cast<double>(next.time.start - wait.time.end) / kNanosecondsPerSecond,
                       .begins_stretch = is_after_gap,
                       .begins_pass = wait.follows_other_work,
                       .was_ready = wait.was_ready});
    }
    is_after_gap = !is_plain;
  }
  return turns;
}

void set_step_time(const StepTime& step, Draft& draft) {
  using Source = StepTime::Source;
  const std::string steps = counted(step.steps, "step");
  const std::string starved = fmt::format(
      "The job waited for data for {:.0f}% of its time, and a GPU computes on during such a wait.",
      100 * step.share_waited);
  const std::string check = "If you know the time of a step on data that is in memory, set that.";
  const std::map<Source, std::string> comments{
      {Source::kFedSteps, fmt::format("From {}, in which the job hardly waited for data.", steps)},
      {Source::kSomeFed, fmt::format("{} This is from the {} that did not wait. {}", starved, steps, check)},
      {Source::kFullQueue,
       fmt::format("{} This is from the {} at which its queue was full. {}", starved, steps, check)},
      {Source::kLowerBound,
       fmt::format("{} Every step waited, so this is only a lower bound, and the upper one is {}. {}",
                   starved, format_duration(step.upper_bound), check)}};
  const Basis basis = step.source == Source::kFedSteps ? Basis::kMeasured : Basis::kUncertain;
  // Steps that differ more are those of a loop that only waits for its accelerator now and then.
  const bool varies =
      step.stdev > 0.05 * step.mean && step.stdev < step.mean / 3 && basis == Basis::kMeasured;
  draft.set(varies ? "train.computation_time.mean" : "train.computation_time", as_step(step.mean),
            comments.at(step.source), basis);
  if (varies) draft.set("train.computation_time.stdev", as_step(step.stdev));
  const double handover = with_digits(as_seconds(step.handover), 3);
  if (handover == 0) return;
  draft.set("reader.handover_time", handover,
            fmt::format("The seconds that the job takes to receive a batch that is ready. That alone holds "
                        "its accelerator utilization to {:.1f}%.",
                        100 * step.mean / (step.mean + handover)));
}

/// The fetches after each worker's first few, in which it imports modules and competes with all others.
std::vector<Batch> steady_fetches(const std::vector<Batch>& batches) {
  for (const uint32_t left_out : {2U, 1U, 0U}) {
    std::map<uint32_t, uint32_t> seen_by_lane;
    std::vector<Batch> steady;
    for (const Batch& batch : batches) {
      ++seen_by_lane[batch.lane];
      if (seen_by_lane[batch.lane] > left_out && batch.nanoseconds > 0 && batch.samples > 0)
        steady.push_back(batch);
    }
    if (3 * steady.size() > batches.size()) return steady;
  }
  return {};
}

void set_time_between_reads(const Evidence& job, const DataModel& data, const Readers& readers,
                            Draft& draft) {
  constexpr const char* kKey = "reader.preprocess_time";
  const std::vector<Batch> fetches = steady_fetches(job.seen.batches);
  if (fetches.empty()) {
    const bool is_measured = !data.sample_times.empty() && !job.survey.loader;
    draft.set(kKey, is_measured ? as_seconds(readers.seconds_per_sample) : 0,
              is_measured ? "The seconds between a reader's calls for each sample, which may include waiting "
                            "for the trainer."
                          : "The seconds that a reader takes over a sample, which the trace does not show. "
                            "It matters only where decoding holds the job back.",
              Basis::kUncertain);
    return;
  }
  const double samples = sum_of(numbers_of(fetches, &Batch::samples)) * data.samples_per_sample;
  const auto outside_calls = [](const Batch& batch) {
    return std::max(batch.nanoseconds - batch.call_nanoseconds, 0.0);
  };
  const double cpu = sum_of(numbers_of(fetches, &Batch::cpu_nanoseconds)) / samples / kNanosecondsPerSecond;
  const double wall = sum_of(numbers_of(fetches, outside_calls)) / samples / kNanosecondsPerSecond;
  if (data.use == FileUse::kMappings) {
    draft.set(kKey, as_seconds(cpu), "The CPU seconds that a worker takes over a sample.");
  } else {
    draft.set(kKey, as_seconds(wall),
              "The seconds that a worker spends on a sample outside its calls on storage, as in decoding.");
  }
}

/// Whether a dataset with an index is taken at random: each worker's batches then begin anywhere.
bool are_indices_shuffled(const std::vector<Batch>& batches) {
  std::map<uint32_t, double> latest_by_lane;
  double backwards = 0;
  for (const Batch& batch : batches) {
    if (batch.first_sample < latest_by_lane[batch.lane]) ++backwards;
    latest_by_lane[batch.lane] = batch.first_sample;
  }
  return backwards > 0.2 * static_cast<double>(batches.size() - latest_by_lane.size());
}

void set_order(const Evidence& job, const DataModel& data, Draft& draft) {
  if (data.use == FileUse::kStreams) {
    draft.set("reader.file_shuffle", data.is_shuffled ? "seed" : "off");
    return;
  }
  const bool has_indices =
      job.dataset_samples() > 0 && sum_of(numbers_of(job.seen.batches, &Batch::first_sample)) > 0;
  // A dataset may also ignore its indices, and draw its samples itself.
  const bool is_shuffled = (has_indices && are_indices_shuffled(job.seen.batches)) ||
                           (data.is_shuffled && (!has_indices || data.use != FileUse::kWholeFiles));
  draft.set("reader.sample_shuffle", is_shuffled ? "seed" : "off");
}

void set_pytorch_loader(const DataModel& data, double workers, const std::string& comment, Basis basis,
                        Draft& draft) {
  draft.set("reader.data_loader", "pytorch");
  draft.set("reader.read_threads", std::clamp(workers, 0.0, kMostWorkers), comment, basis);
  if (data.use == FileUse::kStreams) draft.set("reader.iterable", true);
}

void set_prefetch(int64_t batches, Draft& draft) {
  constexpr const char* kKey = "reader.prefetch_size";
  if (batches > 0) {
    draft.set(kKey, count_near(static_cast<double>(batches), 1e6), "The batches that are read ahead.");
  } else {
    draft.set(kKey, 2, "The batches that are read ahead, which the trace does not show.", Basis::kUncertain);
  }
}

/// For tf.data, and for programs that the hook does not know.
void set_loader_by_calls(const Evidence& job, const DataModel& data, const Readers& readers, Draft& draft) {
  const LoaderFacts stated = job.survey.loader.value_or(LoaderFacts());
  const std::string open =
      fmt::format("The job had up to {} open at once.", counted(readers.files_open, "file"));
  set_prefetch(stated.prefetch, draft);
  const bool opens_ahead = stated.workers > 1 || readers.opens_ahead;
  if (data.use == FileUse::kStreams && opens_ahead && data.format != "parquet") {
    draft.set("reader.data_loader", "tensorflow");
    const double lanes = stated.workers > 1 ? static_cast<double>(stated.workers)
                                            : static_cast<double>(readers.files_streamed);
    draft.set("reader.read_threads", count_near(lanes, kMostWorkers),
              "The files that are streamed at once, each with two more opened ahead. " + open);
    return;
  }
  auto workers =
      static_cast<double>(data.use == FileUse::kStreams ? readers.files_streamed : readers.threads);
  if (stated.map_calls > 0 && data.use != FileUse::kStreams)
    workers = std::min(workers, static_cast<double>(stated.map_calls));
  if (readers.is_main_thread && !job.survey.loader) {
    set_pytorch_loader(data, 0,
                       "One process's main thread did all reading, so it is taken to train in between. Set 1 "
                       "if it reads ahead of another.",
                       Basis::kUncertain, draft);
  } else {
    set_pytorch_loader(data, workers, "The threads or processes that read side by side. " + open,
                       Basis::kMeasured, draft);
  }
  if (stated.prefetch <= 0)
    draft.set("reader.prefetch_size", 0,
              "The batches that are read ahead, which the trace does not show. 0 is two for each reader.",
              Basis::kUncertain);
}

void set_loader_as_stated(const LoaderFacts& loader, const DataModel& data, const Pace& pace, Draft& draft) {
  if (loader.workers == 0 && pace.step_time && pace.step_time->is_queued) {
    set_pytorch_loader(data, 1,
                       "The job has no workers, but reads its next batch while the accelerator computes.",
                       Basis::kMeasured, draft);
    set_prefetch(1, draft);
    return;
  }
  set_pytorch_loader(data, static_cast<double>(loader.workers), "The DataLoader's num_workers.",
                     Basis::kMeasured, draft);
  if (loader.workers > 0) set_prefetch(loader.prefetch, draft);
}

/// Where the hook has seen no steps: a batch and a step that ask for samples as fast as the job did.
double guess_steps(const Evidence& job, const DataModel& data, const Readers& readers, Draft& draft) {
  constexpr double kUsualStep = 0.1;
  constexpr double kFewestSteps = 16;
  const double seconds_per_sample = ratio(readers.seconds, ratio(readers.bytes, data.bytes_per_sample));
  const double fetched = median_of(numbers_of(job.seen.batches, &Batch::samples)) * data.samples_per_sample;
  const double stated =
      std::max(fetched, job.survey.loader ? static_cast<double>(job.survey.loader->batch_size) : 0);
  double batch = std::min(ratio(kUsualStep, seconds_per_sample),
                          data.dataset_samples / kFewestSteps / static_cast<double>(readers.ranks));
  if (stated > 0) {
    batch = stated;
    draft.set("reader.batch_size", count_near(batch, 1e8));
  } else if (readers.samples_in_a_burst > 0) {
    batch = static_cast<double>(readers.samples_in_a_burst);
    draft.set("reader.batch_size", readers.samples_in_a_burst,
              "The samples that a reader takes between two pauses.", Basis::kUncertain);
  } else {
    draft.set("reader.batch_size", count_near(batch, 1e8),
              "The samples of one accelerator's step, which the trace does not show.", Basis::kToSet);
  }
  batch = static_cast<double>(count_near(batch, 1e8));
  const bool pauses_to_train = readers.is_main_thread && readers.samples_in_a_burst > 0;
  double step = pauses_to_train ? readers.pause_seconds : batch * seconds_per_sample;
  if (step == 0) step = kUsualStep;
  draft.set("train.computation_time", as_step(step),
            "The seconds of a step on data that is in memory, which the trace does not show. This value only "
            "asks for a batch as often as the job did.",
            Basis::kToSet);
  return batch;
}

/// Sets the epochs and, where the job's are shorter than the twin's, their steps. Returns the steps of one.
double set_length(const Evidence& job, const DataModel& data, const Stepping& stepping, Draft& draft) {
  constexpr double kMostEpochs = 100;
  const double twin_steps =
      std::max(std::floor(data.dataset_samples / stepping.batch_size / stepping.ranks), 1.0);
  const LoaderFacts loader = job.survey.loader.value_or(LoaderFacts());
  const double samples_used = loader.samples * data.samples_per_sample * job.seen.share_of_batches_reading;
  const double samples_read =
      loader.steps > 0 ? samples_used : ratio(job.survey.dataset[0].bytes_read, data.bytes_per_sample);
  const bool knows_passes =
      loader.steps > 0 && (loader.finished_passes > 0 || job.survey.has_seen_whole_job());
  double job_steps = knows_passes ? loader.longest_pass : twin_steps;
  if (!knows_passes && job.dataset_samples() > 0)
    job_steps = job.dataset_samples() * data.samples_per_sample / stepping.batch_size / stepping.ranks;
  // Workers that each drop a part of a batch make an epoch a little shorter, as the twin's do.
  const bool is_shorter = job_steps < 0.85 * twin_steps && job_steps >= 2;
  if (is_shorter && loader.finished_passes > 0) {
    draft.set("train.total_training_steps", count_near(job_steps),
              "The job's epochs use only a part of the data.");
  } else if (is_shorter) {
    draft.set("train.total_training_steps", count_near(job_steps),
              "The job left its epoch after so many steps. Remove this if it did so only for the recording.",
              Basis::kUncertain);
  }
  const double steps = is_shorter ? job_steps : twin_steps;
  draft.set("train.epochs",
            count_near(samples_read / (steps * stepping.batch_size * stepping.ranks), kMostEpochs),
            "As many as were recorded.");
  return steps;
}

}  // namespace

Pace fit_pace(const Evidence& job, const DataModel& data, const Saves& saves, Draft& draft) {
  const Readers readers = find_readers(job, data);
  Pace pace{.turns = turns_of_loops(job.seen.waits, saves)};
  // Saves in the background may touch every step.
  if (pace.turns.empty()) pace.turns = turns_of_loops(job.seen.waits, {});
  const std::optional<LoaderFacts>& loader = job.survey.loader;
  pace.stepping.ranks = static_cast<double>(loader ? loader->trainers.size() : readers.ranks);
  if (pace.turns.empty()) {
    pace.stepping.batch_size = guess_steps(job, data, readers, draft);
  } else {
    Numbers batches = numbers_of(job.seen.waits, &Wait::samples);
    std::erase(batches, 0);
    const double batch = mode_of(batches).share > 0.5 ? mode_of(batches).value : mean_of(batches);
    pace.stepping.batch_size = static_cast<double>(count_near(batch * data.samples_per_sample, 1e8));
    draft.set("reader.batch_size", pace.stepping.batch_size,
              data.samples_per_sample == 1
                  ? ""
                  : fmt::format("The files of a batch of {:.0f}, since each file is a sample here.", batch));
    pace.step_time = estimate_step_time(pace.turns);
    // Without workers, the wait is the reading itself.
    if (loader && loader->workers == 0) pace.step_time->handover = 0;
    set_step_time(*pace.step_time, draft);
  }

  const bool is_read_by_fetches = sum_of(numbers_of(job.seen.batches, &Batch::nanoseconds)) > 0;
  if (loader && is_read_by_fetches && loader->workers >= 0) {
    set_loader_as_stated(*loader, data, pace, draft);
    pace.reads_side_by_side = sum_of(numbers_of(job.seen.batches, &Batch::call_nanoseconds)) >
                              1.1 * sum_of(numbers_of(job.seen.batches, &Batch::nanoseconds));
  } else {
    set_loader_by_calls(job, data, readers, draft);
  }
  set_order(job, data, draft);
  set_time_between_reads(job, data, readers, draft);
  pace.stepping.steps_per_epoch = set_length(job, data, pace.stepping, draft);
  return pace;
}

}  // namespace feedbench::fit

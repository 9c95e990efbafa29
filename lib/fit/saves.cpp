#include "saves.hpp"

#include <cmath>

namespace feedbench::fit {
namespace {

bool has_steps(const Evidence& job) { return !job.seen.waits.empty(); }

/// The trainers of the first trace, or else its ranks that have read.
double ranks_of_first_part(const Evidence& job) {
  std::set<uint64_t> ranks;
  for (const Wait& wait : job.seen.waits) ranks.insert(wait.process);
  for (const Visit* visit : job.visits) {
    if (!has_steps(job)) ranks.insert(visit->rank);
  }
  const auto is_of_first = [](uint64_t id) { return id < id_in_job(1, 0); };
  return std::max(static_cast<double>(std::ranges::count_if(ranks, is_of_first)), 1.0);
}

bool begins_save(const Evidence& job, const WrittenFile& file, const WrittenFile& previous) {
  constexpr uint64_t kMoment = 5'000'000;
  constexpr uint64_t kLongPause = 2'000'000'000;
  if (file.time.start < previous.time.end + kMoment) return false;
  if (has_steps(job)) return file.steps_before - previous.steps_after >= 1;
  const bool has_read_since = file.dataset_bytes_before > previous.dataset_bytes_after;
  return file.time.start > previous.time.end + kLongPause ||
         (has_read_since &&
          (file.name == previous.name || file.time.start > previous.time.end + (10 * kMoment)));
}

/// The step of each rank after which each save began.
Numbers steps_of_saves(const Evidence& job, const DataModel& data, const Saves& saves,
                       const Stepping& stepping) {
  const double ranks = ranks_of_first_part(job);
  return numbers_of(saves, [&](const Save& save) {
    return has_steps(job)
               ? save.steps_before
               : ratio(save.dataset_bytes_before, data.bytes_per_sample * stepping.batch_size * ranks);
  });
}

void set_interval(const Numbers& steps, const Stepping& stepping, bool is_counted, Draft& draft) {
  Numbers intervals;
  for (size_t save = 1; save < steps.size(); ++save) intervals.push_back(steps[save] - steps[save - 1]);
  const double interval = intervals.empty() ? steps[0] : quantile_of(intervals, 0.4);
  const bool is_sure = is_counted && !intervals.empty();
  const std::string comment = intervals.empty() ? "The job saved only once while it was recorded."
                                                : fmt::format("From {}.", counted(steps.size(), "save"));
  const Basis basis = is_sure ? Basis::kMeasured : Basis::kUncertain;
  // A last batch that is not whole makes each of the job's epochs a step longer than the twin's.
  const double epochs = std::round(interval / stepping.steps_per_epoch);
  const double slack = is_counted ? epochs : 0.1 * interval;
  if (epochs >= 1 && std::abs(interval - (epochs * stepping.steps_per_epoch)) <= slack) {
    draft.set("checkpoint.epochs_between_checkpoints", count_near(epochs, 1e6), comment, basis);
    draft.set("checkpoint.checkpoint_after_epoch", count_near(steps[0] / stepping.steps_per_epoch, 1e6));
    return;
  }
  draft.set("checkpoint.steps_between_checkpoints", count_near(interval), comment, basis);
  // A job that starts its count again has a longer interval across the end of an epoch.
  const bool starts_again =
      is_counted && interval < stepping.steps_per_epoch && quantile_of(intervals, 1) > interval + 1;
  draft.set("checkpoint.steps_across_epochs", !starts_again);
}

/// How many saves the job keeps, or 0 for all.
uint64_t saves_kept(const Evidence& job, const Saves& saves) {
  std::set<uint64_t> names;
  for (const WrittenFile& file : job.seen.written_files) {
    if (file.part == 0 && !file.is_removed && file.time.start >= saves[0].time.start) names.insert(file.name);
  }
  const uint64_t kept =
      count_near(static_cast<double>(names.size()) / median_of(numbers_of(saves, &Save::files)));
  return kept < saves.size() ? kept : 0;
}

}  // namespace

Saves find_saves(const Evidence& job) {
  Saves saves;
  WrittenFile previous;
  for (const WrittenFile& file : job.seen.written_files) {
    const bool is_in_training = has_steps(job) ? file.steps_before > 0 : file.dataset_bytes_before > 0;
    // A file that is written for most of the job is a log, or a cache.
    constexpr uint64_t kLongestUsualSave = 1'000'000'000;
    const bool lasts =
        file.time.end - file.time.start > std::max(job.survey.nanoseconds / 2, kLongestUsualSave);
    if (file.part != 0 || !is_in_training || lasts) continue;
    if (saves.empty() || begins_save(job, file, previous))
      saves.push_back({.time = file.time,
                       .steps_before = file.steps_before,
                       .dataset_bytes_before = file.dataset_bytes_before});
    Save& save = saves.back();
    save.time.end = std::max(save.time.end, file.time.end);
    save.bytes += file.bytes;
    ++save.files;
    save.writers.insert(file.writer);
    save.is_synced = save.is_synced || file.is_synced;
    if (file.time.end > previous.time.end) previous = file;
  }
  return saves;
}

void fit_saves(const Evidence& job, const DataModel& data, const Saves& saves, const Stepping& stepping,
               Draft& draft) {
  if (saves.empty()) return;
  const double writers = median_of(numbers_of(saves, [](const Save& save) { return save.writers.size(); }));
  const bool other_parts_save =
      std::ranges::any_of(job.seen.written_files, [](const WrittenFile& file) { return file.part > 0; });
  const bool all_save = stepping.ranks > 1 && (writers > 1 || other_parts_save);
  const double bytes = median_of(numbers_of(saves, &Save::bytes)) / (all_save ? ranks_of_first_part(job) : 1);
  const double seconds =
      median_of(numbers_of(saves, [](const Save& save) { return save.time.end - save.time.start; })) /
      kNanosecondsPerSecond;
  draft.set("workflow.checkpoint", true);
  draft.set("model.model_size_bytes", count_near(bytes, 1e15),
            fmt::format("What {} writes in a save, here as one file. The job's saves had {} and took {}.",
                        all_save ? "each rank" : "one rank",
                        counted(count_near(median_of(numbers_of(saves, &Save::files))), "file"),
                        format_duration(seconds)));
  draft.set("checkpoint.checkpoint_folder", "./checkpoints",
            "A folder on the storage under test, if the job saves there.", Basis::kToSet);
  draft.set("checkpoint.type", all_save ? "all_ranks" : "rank_zero");
  draft.set("checkpoint.fsync", mean_of(numbers_of(saves, &Save::is_synced)) >= 0.5);
  set_interval(steps_of_saves(job, data, saves, stepping), stepping, has_steps(job), draft);
  if (const uint64_t kept = saves_kept(job, saves); kept > 0)
    draft.set("checkpoint.keep_last", kept, "The job replaces or removes older saves.");
}

}  // namespace feedbench::fit

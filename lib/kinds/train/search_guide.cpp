// What find-max needs to know about training: how long a trial must be, how many accelerators the dataset
// allows, and how to repeat the answer with MLPerf Storage.

#include "search_guide.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/json.hpp"
#include "bench/cache_settings.hpp"
#include "bench/ceiling.hpp"
#include "bench/numa.hpp"
#include "bench/space.hpp"
#include "mlperf/driver_command.hpp"
#include "shards.hpp"
#include "training.hpp"

namespace feedbench {
namespace {

constexpr const char* kThreadsKey = "reader.read_threads";

/// --tune-read-threads doubles the threads up to this number, while a doubling raises AU by this many points.
constexpr uint64_t kMostTunedThreads = 128;
constexpr double kLeastTuningGainPoints = 1;

/// A trial's AU leaves out one step in this many, at the start, where batches that were read ahead hide slow
/// storage.
constexpr uint64_t kStepsPerExcludedStep = 4;

/// Bounds on a trial's steps before any doubling. The upper one keeps a tiny compute time from overflowing.
constexpr uint64_t kFewestTrialSteps = 20;
constexpr double kMostTrialSteps = 1e9;

/// From this AU, in percent, the storage had room to spare, and AU does not say how much.
constexpr double kSaturatedAu = 98.5;

/// The overrides for one epoch of training alone, whose AU leaves out the first `excluded_steps`.
Strings one_epoch_of(uint64_t steps, uint64_t excluded_steps) {
  return {"train.epochs=1",
          "workflow.checkpoint=false",
          "workflow.evaluation=false",
          "checkpoint.restart=false",
          "run.duration=0",
          fmt::format("train.total_training_steps={}", steps),
          fmt::format("output.metric.exclude_start_steps={}", excluded_steps)};
}

Error no_save_error(const std::string& which_run) {
  return usage_error(which_run + " would end before its first save, so its goodput could not pass",
                     "run for longer, or save more often");
}

/// The search guide of one training job. `SearchGuide` has the contract of each public method.
class TrainingGuide final : public SearchGuide {
 public:
  explicit TrainingGuide(Training training) : training_(std::move(training)) {
    if (training_.is_throughput_test())
      throw usage_error("with no compute time there is no AU to meet", "set train.computation_time");
  }

  [[nodiscard]] std::optional<Trial> survey() const override {
    if (!training_.may_find_other_counts() || training_.dataset.spec.kind.file_samples.is_set())
      return std::nullopt;
    Trial two_steps{.overrides = one_epoch_of(2, 1)};
    two_steps.overrides.emplace_back("output.metric.exclude_end_steps=0");
    return two_steps;
  }

  [[nodiscard]] std::optional<LoadLimit> load_limit() const override {
    const uint64_t batches = training_.pass(kTrain, 1).samples() / training_.reader.batch_size;
    const uint64_t most_ranks = batches / fewest_steps();
    if (const auto lower = limit_of_saves(most_ranks)) return lower;
    return LoadLimit{
        .load = most_ranks,
        .name = "dataset_size",
        .explanation =
            "The dataset's size set the limit, not the storage: more accelerators would have "
            "too few steps. Generate more files.",
        .too_low = usage_error(fmt::format("the dataset is too small to search on: each accelerator needs "
                                           "{} steps",
                                           fewest_steps()),
                               training_.dataset.is_own_files()
                                   ? "use more files or a smaller batch"
                                   : "generate the size that `feedbench datasize` gives")};
  }

  [[nodiscard]] std::optional<Tuning> tuning() const override {
    return Tuning{.key = kThreadsKey,
                  .noun = "read thread",
                  .value = training_.reader.read_threads,
                  .most = kMostTunedThreads,
                  .least_gain = kLeastTuningGainPoints};
  }

  [[nodiscard]] Trial trial(uint64_t ranks, double seconds, int doublings) const override {
    // Under a duration, too few ranks may not get to the end of the epoch that is followed by a save.
    if (misses_saves_on(ranks))
      throw no_save_error(fmt::format("a run on {}", counted(ranks, "accelerator")));
    // Goodput depends on how many saves a run has, and on where the last one lies, so no shorter run predicts
    // it.
    if (seeks_goodput()) return {};
    const uint64_t epoch_steps = training_.pass(kTrain, ranks).steps;
    const uint64_t steps = std::min(steps_for(seconds, doublings), epoch_steps);
    return {.overrides = one_epoch_of(steps, steps / kStepsPerExcludedStep),
            .can_be_longer = steps < epoch_steps,
            .files = files_of_trial(training_.pass(kTrain, ranks).with_steps(steps))};
  }

  [[nodiscard]] std::optional<Trial> flat_out_trial(uint64_t ranks, double seconds) const override {
    // Saves decide a goodput, and the ceiling is that of reads.
    if (seeks_goodput() || !training_.dataset.has_files()) return std::nullopt;
    const uint64_t steps = std::min(steps_for(seconds, 0), training_.pass(kTrain, ranks).steps);
    Trial trial{.overrides = one_epoch_of(steps, 1),
                .files = files_of_trial(training_.pass(kTrain, ranks).with_steps(steps))};
    trial.overrides.push_back(fmt::format("{}=true", kFlatOutKey));
    trial.overrides.emplace_back("output.metric.exclude_end_steps=0");
    return trial;
  }

  [[nodiscard]] uint64_t files() const override {
    return training_.has_stored_files() && !seeks_goodput() ? training_.dataset.spec.files[kTrain] : 0;
  }

  [[nodiscard]] bool shows_limit(double au) const override { return au < kSaturatedAu && !seeks_goodput(); }

  [[nodiscard]] uint64_t rank_multiple() const override {
    const bool has_whole_copies =
        training_.uses_checkpoints() && training_.checkpoint.mode == CheckpointSettings::Mode::kDefault;
    return has_whole_copies ? training_.checkpoint.model.ranks_per_copy() : 1;
  }

  // More ranks each write less of one checkpoint.
  [[nodiscard]] bool may_gain_from_load() const override {
    return seeks_goodput() && training_.workflow.checkpoint;
  }

  [[nodiscard]] std::string rate_figure(const Summary& /*summary*/) const override { return kReadRateFigure; }

  [[nodiscard]] Answer describe_run(const Summary& summary) const override {
    const uint64_t steps = training_.pass(kTrain, summary.ranks).steps;
    return {.text = seeks_goodput() ? "" : " over " + counted(steps, "step"),
            .json = text_of({{"read_threads", training_.reader.read_threads},
                             {"steps", steps},
                             {"au_percentage", value_of(summary.figures, kAuFigure).value_or(0)},
                             {"MB_per_second", summary.storage[Operation::kRead].mib_per_second}})};
  }

  [[nodiscard]] Answer describe_end(const SearchEnd& end) const override {
    Json json{{"au_target_percentage", training_.train.au_target_percent()}};
    if (!end.load) return {.json = text_of(json)};
    const TrainingShape shape = training_.shape();
    uint64_t needed = 0;
    std::string command;
    if (*end.load > 0) {
      const Edition edition = find_edition(end.request.options.edition, end.request.settings.name());
      needed = required_dataset(shape, *end.load, end.client_memory_gib, edition.run_rules).files;
      command = mlperf_command(end, edition, *end.load, std::max(needed, shape.files));
    }
    json.update({{"read_threads", training_.reader.read_threads},
                 {"files_needed_by_rules", needed},
                 {"mlperf_storage_command", command}});
    std::string text;
    const bool rules_apply = !command.empty() || !end.request.options.edition.empty();
    if (rules_apply && needed > shape.files)
      text = fmt::format("For that point the rules need {} files, and this dataset has {}.\n", needed,
                         shape.files);
    if (!command.empty()) text += fmt::format("In MLPerf Storage:\n  {}\n", command);
    return {.text = text, .json = text_of(json)};
  }

 private:
  [[nodiscard]] bool seeks_goodput() const { return training_.seeks_goodput(); }

  /// Whether a run would end before its first save, and so could not meet its target for goodput.
  [[nodiscard]] bool misses_saves_on(uint64_t ranks) const {
    return seeks_goodput() && training_.workflow.checkpoint && training_.planned_save_steps(ranks).empty();
  }

  /// More ranks get through an epoch sooner, which may be before the first save. Nothing if a run on
  /// `most_ranks` still saves.
  [[nodiscard]] std::optional<LoadLimit> limit_of_saves(uint64_t most_ranks) const {
    if (most_ranks == 0 || !misses_saves_on(most_ranks)) return std::nullopt;
    uint64_t most_saving = 0;
    uint64_t fewest_without = most_ranks;
    while (most_saving + 1 < fewest_without) {
      const uint64_t middle = std::midpoint(most_saving, fewest_without);
      if (misses_saves_on(middle)) {
        fewest_without = middle;
      } else {
        most_saving = middle;
      }
    }
    return LoadLimit{
        .load = most_saving,
        .name = "dataset_size",
        .explanation =
            "The dataset's size set the limit, not the storage: more accelerators would end before their "
            "first save. Generate more files, or give --duration.",
        .too_low = no_save_error("each run")};
  }

  /// The fewest steps of a trial: enough for the batches that are read ahead at the start to fall into the
  /// steps that the trial's AU leaves out.
  [[nodiscard]] uint64_t fewest_steps() const {
    return std::max(kStepsPerExcludedStep * training_.loader->batches_ahead(), kFewestTrialSteps);
  }

  /// The steps of a trial that computes for `seconds`, and twice as many for each of `doublings`.
  [[nodiscard]] uint64_t steps_for(double seconds, int doublings) const {
    const double steps_in_time =
        std::min(seconds / training_.train.computation_time.expected(), kMostTrialSteps);
    const uint64_t undoubled_steps =
        in_whole_rounds(std::max(fewest_steps(), static_cast<uint64_t>(steps_in_time)));
    return in_whole_rounds(undoubled_steps << doublings);
  }

  /// Raises `steps` so that the trial ends with a full round of the files that the loader streams side by
  /// side. A last round with fewer files is slower, which would weigh more in a trial than in an epoch.
  [[nodiscard]] uint64_t in_whole_rounds(uint64_t steps) const {
    const uint64_t files = training_.loader->files_a_round();
    if (files < 2) return steps;
    const uint64_t samples_per_round = files * training_.dataset.spec.kind.samples_per_file;
    const uint64_t batch_size = training_.reader.batch_size;
    const uint64_t rounds = divide_up(steps * batch_size, samples_per_round);
    return rounds * samples_per_round / batch_size;
  }

  /// The command that repeats the search's answer with MLPerf Storage's own tool, as the job's edition spells
  /// it. Empty for a workload that is not in the rules.
  [[nodiscard]] std::string mlperf_command(const SearchEnd& end, const Edition& edition,
                                           uint64_t accelerators, uint64_t files) const {
    const Settings& settings = end.request.settings;
    if (seeks_goodput() || !settings.is_builtin() || !has(edition.workloads, settings.name())) return {};
    const bool lists_mounts = training_.dataset.folders.size() > 1;
    const char* remark = lists_mounts ? "  # It takes one folder, so this uses only the first mount" : "";
    return driver_command(edition, {.workload = settings.name(),
                                    .accelerators = accelerators,
                                    .hosts = end.hosts,
                                    .client_memory_gib = end.client_memory_gib,
                                    .data_folder = training_.dataset.folder,
                                    .params = mlperf_params(settings, files)}) +
           remark;
  }

  /// That command's KEY=VALUE parameters: the dataset's size, the reader threads, and the user's changes to
  /// the built-in workload.
  [[nodiscard]] Strings mlperf_params(const Settings& settings, uint64_t files) const {
    Strings params{fmt::format("dataset.num_files_train={}", files),
                   fmt::format("{}={}", kThreadsKey, training_.reader.read_threads)};
    // The command sets these keys in another way, or they mean something only to feedbench.
    const Strings skipped_keys{
        "dataset.num_files_train", kDataFolderKey,   kThreadsKey,       "kind",
        "workflow.generate_data",  "workflow.train", "output.folder",   "timeouts.stall",
        "timeouts.start",          kNumaKey,         kAllowLowSpaceKey, kKeepCachesKey};
    const Settings builtin = Settings::load(settings.table(), settings.name(), "", true);
    for (const Setting& changed : settings.differences_from(builtin)) {
      // A secret's value is empty here, so no secret gets into the command.
      if (has(skipped_keys, changed.key) || changed.value.empty()) continue;
      params.push_back(changed.key + "=" + changed.value);
    }
    return params;
  }

  Training training_;
};

}  // namespace

std::unique_ptr<SearchGuide> training_search_guide(const Job& job, const Registry& registry) {
  return std::make_unique<TrainingGuide>(Training::of(job, registry));
}

}  // namespace feedbench

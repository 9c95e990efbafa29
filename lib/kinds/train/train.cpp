// The life of a training job: its plan, its checks, the loop over epochs, and the descriptor of the kind.

#include "kinds/train.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/ceiling.hpp"
#include "bench/datasets.hpp"
#include "cluster/values.hpp"
#include "dataset_checks.hpp"
#include "description.hpp"
#include "epoch.hpp"
#include "goodput.hpp"
#include "idle_probe.hpp"
#include "ineffective_settings.hpp"
#include "kinds/datagen.hpp"
#include "mlperf/audit.hpp"
#include "probe.hpp"
#include "search_guide.hpp"
#include "sizing.hpp"
#include "suite_guide.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

/// One training job. `Benchmark` has the contract of each public method. The job and the registry must
/// outlive this object.
class Train final : public Benchmark {
 public:
  Train(const Job& job, const Registry& registry)
      : job_(job),
        registry_(registry),
        training_(Training::of(job, registry)),
        with_more_threads_(Training::with_more_threads(job, registry)),
        checkpoint_counts_(job.values.get<CheckpointCounts>()),
        generation_(training_.dataset) {}

  [[nodiscard]] Plan plan(const Scale& scale) const override {
    checkpoint_counts_.check_none();
    if (training_.uses_checkpoints()) CheckpointLayout(training_.checkpoint, scale.ranks).check_not_empty();
    if (training_.saves.restarts && !registry_.backend(job_, kCheckpointFolderKey).traits.persistent) {
      throw usage_error("simulated storage keeps no checkpoint to restart from",
                        "use real storage, or leave out checkpoint.restart");
    }
    check_saves_have_a_bound();
    if (training_.is_flat_out) check_can_run_flat_out();
    if (training_.workflow.generate_data) generation_.plan(training_.traits);
    // Simulated storage makes each file as it is opened, so the shapes must be ones that can be written.
    if (training_.traits.simulated) training_.dataset.spec.check_shapes(*training_.dataset.formats);
    check_step_limit(training_);
    if (!training_.may_find_other_counts()) check_steps(training_, scale.ranks);
    return {.needs = training_.needs(scale.ranks),
            .goal = goal_of(training_),
            .seconds = planned_seconds(training_, scale.ranks),
            .fix_to_repeat = training_.dataset.keep_files ? "" : "set dataset.keep_files=true",
            .written_folders = training_.workflow.checkpoint ? Strings{kCheckpointFolderKey} : Strings(),
            .warnings = warnings_of_ineffective_settings(job_, training_, scale.ranks)};
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    return describe_training(training_, scale);
  }

  void check(RankContext& context) override {
    if (checks_generation_instead(context)) {
      generation_.check(context);
      check_saves_before_generation(context);
    } else {
      check_reads_and_saves(context);
    }
  }

  void prepare(RankContext& context) override {
    if (!training_.workflow.generate_data) return;
    generation_.run(context);
    check_reads_and_saves(context);
  }

  void run(RankContext& context) override {
    context.say(opening_line(context));
    minimize_timer_slack();
    if (training_.saves.restarts)
      Checkpoints(training_.checkpoint, context).load(restart_from_, context.cluster().rank());
    const std::vector<EpochResult> results = run_epochs(context);
    if (training_.explains) probe_storage(context, training_, with_more_threads_, catalog_, results);
    if (training_.is_flat_out) probe_idle_latency(context, training_, catalog_.train);
    if (!training_.dataset.keep_files && training_.has_stored_files()) remove_files(context);
  }

  [[nodiscard]] Summary summarize(const Run& run) const override {
    return summarize_training(Training::of(job_, registry_, run.dataset),
                              Training::with_more_threads(job_, registry_, run.dataset), run);
  }
  [[nodiscard]] ResultFiles files(const Run& run) const override { return training_files(run); }
  [[nodiscard]] ResultFiles rank_files(const Run& run, int rank) const override {
    return rank_epoch_file(files(run), rank);
  }
  [[nodiscard]] std::optional<FileEntry> file_entry(const Run& run, const StepRecords& steps) const override {
    return rank_file_entry(run.world, training_.stated(run.dataset), training_.counting(), steps);
  }

 private:
  /// Throws a usage error if the job has no ceiling to measure.
  void check_can_run_flat_out() const {
    if (!training_.dataset.has_files())
      throw usage_error("synthetic data is read from no storage, which so has no ceiling", "use a dataset");
    if (training_.paced_step_seconds > 0) return;
    throw usage_error("with no compute time in the workload, no ceiling can be given in accelerators",
                      "set train.computation_time; a flat-out run does not spend it");
  }

  /// Throws a usage error if the job would store checkpoints without end.
  void check_saves_have_a_bound() const {
    const bool has_no_bound = training_.workflow.checkpoint && training_.has_open_number_of_steps() &&
                              training_.schedule.goes_by_count() && training_.checkpoint.keep_last == 0;
    if (!has_no_bound || !registry_.backend(job_, kCheckpointFolderKey).traits.persistent) return;
    throw usage_error(
        "with no compute time and only a clock to end the job, the saves could fill any storage",
        fmt::format("set checkpoint.keep_last{}, or turn off workflow.checkpoint",
                    job_.options.fills_duration ? "" : " or train.epochs"));
  }

  /// Collective. Returns what the probes of --explain need, if they were asked for.
  std::vector<EpochResult> run_epochs(RankContext& context) const {
    JobTime time;
    std::optional<TrainingSaves> saves;
    if (training_.workflow.checkpoint) saves.emplace(context, training_, time);
    const RunState state{.time = time, .saves = saves ? &*saves : nullptr};
    CacheClearer caches(context, training_, catalog_);

    std::vector<EpochResult> results;
    EpochResult result;
    for (uint64_t epoch = 1; !result.is_last; ++epoch) {
      result = run_epoch(context, training_, catalog_, caches, state, epoch);
      if (training_.explains) results.push_back(result);
    }
    if (training_.duration_seconds > 0 && !context.cluster().any(result.is_partial || context.is_time_up()))
      context.say("note: train.epochs has ended the run before its duration was over");
    return results;
  }

  /// Collective. Whether the dataset is yet to be written, so that all that can be checked is that it could
  /// be. That holds for a job that generates its own dataset, and for `doctor` before datagen has run.
  [[nodiscard]] bool checks_generation_instead(RankContext& context) const {
    if (training_.workflow.generate_data) return true;
    if (!context.options().checks_only) return false;
    return !has_dataset(context);
  }

  /// Collective. Whether there is a dataset to read, on any of rank 0's mounts.
  [[nodiscard]] bool has_dataset(RankContext& context) const {
    if (!training_.has_stored_files()) return true;
    bool found = false;
    on_rank_zero(context.cluster(), [&] {
      const Dataset& dataset = training_.dataset;
      found = std::ranges::any_of(dataset.folders, [&](const std::string& mount) {
        return holds_dataset(dataset.through(mount), dataset_storage(context, dataset));
      });
    });
    return context.cluster().any(found);
  }

  /// Collective. Fills `catalog_`, and throws if the dataset cannot be read or a checkpoint cannot be saved.
  void check_reads_and_saves(RankContext& context) {
    DatasetFacts facts;
    std::tie(catalog_, facts) = check_dataset(context, training_);
    training_ = Training::of(job_, registry_, facts);
    with_more_threads_ = Training::with_more_threads(job_, registry_, facts);
    collectively(context.cluster(), [&] { check_steps(training_, context.cluster().size()); });
    if (training_.workflow.checkpoint) {
      Checkpoints checkpoints(training_.checkpoint, context);
      // The earlier saves may have replaced all other checkpoints that a restart could load.
      if (!training_.saves.restarts) checkpoints.remove_earlier_saves();
      checkpoints.check(names_to_check(context));
    }
    if (training_.saves.restarts) find_checkpoint_to_restart_from(context);
  }

  /// Collective. Fills `restart_from_`, and throws if these ranks cannot load that checkpoint.
  void find_checkpoint_to_restart_from(RankContext& context) {
    Checkpoints checkpoints(training_.checkpoint, context);
    restart_from_ = checkpoints.list_loadable().back();
    checkpoints.check_loadable(restart_from_);
    context.passed("the job can restart from " + restart_from_);
  }

  /// Collective. Throws if the checkpoint folder cannot be written. The other checks of the saves are made
  /// once the dataset has taken its space, except by `doctor`, which ends before that.
  void check_saves_before_generation(RankContext& context) const {
    if (!training_.workflow.checkpoint) return;
    const Strings names = names_to_check(context);
    if (names.empty()) return;
    Checkpoints checkpoints(training_.checkpoint, context);
    if (context.options().checks_only) {
      checkpoints.check(names);
    } else {
      on_rank_zero(context.cluster(), [&] { checkpoints.check_writable(); });
    }
  }

  /// Collective. The names of the checkpoints that the job will save, as far as they can be foreseen.
  [[nodiscard]] Strings names_to_check(RankContext& context) const {
    Strings names;
    collectively(context.cluster(), [&] { names = training_.planned_saves(context.cluster().size()); });
    // A run that goes by a clock may save although the plan does not, and must hold the folder then.
    const bool goes_by_clock = training_.schedule.interval_seconds > 0 || training_.duration_seconds > 0;
    if (names.empty() && goes_by_clock) names.push_back(checkpoint_name(1, 1));
    return names;
  }

  [[nodiscard]] std::string opening_line(const RankContext& context) const {
    const Pass pass = training_.pass(kTrain, context.cluster().size());
    std::string line = fmt::format(
        "Training {} with {} on {}: {}", training_.train.model, counted(pass.ranks, "accelerator"),
        counted(context.placement().hosts, "host"), describe_epochs(training_, pass));
    // Samples that do not fill a batch on every rank, or lie beyond the step limit, are not trained on.
    const uint64_t left_over = pass.samples() - pass.samples_used();
    if (left_over > 0) line += fmt::format(", with {} left over in each", counted(left_over, "sample"));
    return line;
  }

  /// Collective. Removes the dataset, but only if its manifest shows that feedbench wrote it.
  void remove_files(RankContext& context) const {
    // All ranks use the first mount. Were the mounts separate copies, each would otherwise lose a part.
    const Dataset dataset = training_.dataset.through(job_.folder(kDataFolderKey).path);
    const bool is_ours = decided_by_rank_zero(context.cluster(), [&] {
      return !dataset.is_own_files() && read_manifest(dataset_storage(context, dataset), dataset.folder);
    });
    if (!is_ours) {
      context.say("note: the dataset is kept, since feedbench did not write it");
      return;
    }
    try {
      context.acquire_lease(kDataFolderKey, "job");
      const bool removed = remove_dataset(context.cluster(), dataset_storage(context, dataset), dataset);
      const std::string where = dataset.folders.size() > 1 ? " in " + dataset.folder : "";
      if (removed) context.say(fmt::format("Removed the dataset{}, as dataset.keep_files=false asks", where));
    } catch (const AgreedError& error) {
      // A usage error is a refusal, which comes before anything is removed and leaves the result sound.
      if (error.code != ErrorCode::kUsage) throw;
      context.say("the dataset is kept, since " + error.cause, Note::Kind::kWarning);
    }
  }

  const Job& job_;
  const Registry& registry_;
  Training training_;  ///< On a rank, it has the facts of the dataset once `catalog_` is filled.
  Training with_more_threads_;
  CheckpointCounts checkpoint_counts_;  ///< Keys of the checkpoint benchmark, which training refuses.
  Generation generation_;
  std::string restart_from_;  ///< The name of a checkpoint. It is filled along with `catalog_`.
  Catalog catalog_;           ///< Filled by `check`, or by `prepare` for a job that generates its dataset.
};

/// Declares the folders that the job uses.
void resolve(Resolver& resolver) {
  resolve_dataset(resolver);
  if (resolver.values().get<FlatOutSettings>().is_on) {
    // The ceiling is that of the training reads alone.
    for (const char* key : {"workflow.checkpoint", "workflow.evaluation", "checkpoint.restart"})
      resolver.values().set(key, "false");
  }
  if (resolver.values().get<Workflow>().checkpoint || resolver.values().get<SavesInTraining>().restarts)
    resolver.use_folder(kCheckpointFolderKey, Rooting::kUnderRootIfUrlOrDirect);
}

/// Recomputes the summary in a results folder from the step records beside it, for `bundle --check`.
Audit audit(const Job& job, const Registry& registry, const std::string& folder) {
  const Training training = Training::of(job, registry);
  StatedWorkload workload = training.stated({});
  if (training.dataset.may_be_counted()) workload.record_length = 0;
  if (training.may_find_other_counts()) workload.train_files = 0;
  const GoodputTerms terms{
      .target_percent = training.seeks_goodput() ? 100 * training.train.goodput_target : 0,
      .saves = training.workflow.checkpoint,
      .saves_in_background = training.saves.in_background};
  return audit_training(folder, workload, training.counting(), terms);
}

/// Checks that the dataset is as large as MLPerf Storage's rules ask for on these clients.
RuleChecks check_run(const Job& job, const Registry& registry, const Clients& clients,
                     const Division& division) {
  return {check_dataset_size(Training::of(job, registry).shape(), clients, division.run_rules)};
}

}  // namespace

Kind train_kind() {
  return {
      .name = kTrainKind,
      .keys = keys_of<ModelSettings>() + keys_of<Workflow>() + dataset_keys() + keys_of<TrainSettings>() +
              keys_of<CheckpointSettings>() + keys_of<SaveSchedule>() + keys_of<CheckpointCounts>() +
              keys_of<CheckpointPacing>() + keys_of<SavesInTraining>() + other_dlio_keys(),
      .resolve = resolve,
      .make = make_benchmark<Train>,
      .follows_duration = true,
      .runs_flat_out = true,
      .stops_in_order = true,
      .rank_noun = "accelerator",
      .generated_by = kDatagenKind,
      .verified_by = "verify",
      .is_meant_by = [](const Values& values) { return values.get<Workflow>().train; },
      .overrides = [](const Settings&,
                      uint64_t) { return Strings{"workflow.generate_data=False", "workflow.train=True"}; },
      .size = size_dataset,
      .listing = list_training,
      .search_guide = training_search_guide,
      .suite_guide = training_suite_guide,
      .audit = audit,
      .rules = {.seed_key = "train.seed", .repeated_figure = kSampleRateFigure, .check_run = check_run}};
}

}  // namespace feedbench

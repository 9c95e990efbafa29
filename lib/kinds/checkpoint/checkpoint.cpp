#include "kinds/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/advice.hpp"
#include "base/json.hpp"
#include "bench/duration.hpp"
#include "bench/hook.hpp"
#include "bench/registry.hpp"
#include "checkpoint/checkpoints.hpp"
#include "checkpoint/history.hpp"
#include "config/value_types.hpp"
#include "mlperf/audit.hpp"
#include "mlperf/checkpoint_ranks.hpp"
#include "mlperf/dlio_keys.hpp"
#include "suite_guide.hpp"

namespace feedbench {
namespace {

/// The phase in which the hook script runs, between the saves and the loads.
constexpr const char* kHookPhase = "hook";
constexpr const char* kSaveCountKey = "checkpoint.num_checkpoints_write";
constexpr const char* kLoadCountKey = "checkpoint.num_checkpoints_read";

/// The rank whose files `rank` loads under checkpoint.recovery_rank_shift. The ranks are put in the order of
/// their hosts, and each moves on by the size of the largest host, wrapping round at the end. So each rank's
/// files are loaded once and, where the hosts are equal, by the host before the one that saved them.
uint64_t rank_on_next_host(const Topology& topology, int rank) {
  std::vector<uint64_t> ranks_in_host_order(topology.host_of.size());
  std::iota(ranks_in_host_order.begin(), ranks_in_host_order.end(), 0);
  std::ranges::sort(ranks_in_host_order, {},
                    [&](uint64_t other) { return std::pair(topology.host_of[other], other); });
  std::vector<uint64_t> rank_count_by_host(topology.hostnames.size());
  for (const uint64_t host : topology.host_of) ++rank_count_by_host[host];

  const uint64_t shift = std::ranges::max(rank_count_by_host);
  const auto position =
      static_cast<uint64_t>(std::ranges::find(ranks_in_host_order, rank) - ranks_in_host_order.begin());
  return ranks_in_host_order[(position + shift) % ranks_in_host_order.size()];
}

/// Whether the user has changed a built-in workload's keys for when to save during training.
bool sets_training_schedule(const Job& job) {
  return job.is_builtin &&
         job.user_chose({"checkpoint.steps_between_checkpoints", "checkpoint.epochs_between_checkpoints",
                         "checkpoint.checkpoint_after_epoch"});
}

/// The storage's figures. The main phases are the loads or, in a run without any, the saves.
Summary summarize_storage(const Run& run) {
  const Phases loads = run.named(kLoadPhase);
  const Summary of_saves = summarize_phases(run, run.named(kSavePhase), run.named(kDeletePhase));
  Summary summary =
      loads.empty() ? of_saves : summarize_phases(run, loads, run.named_any({kSavePhase, kDeletePhase}));
  summary.hosts_in_saves = of_saves.hosts;
  return summary;
}

class CheckpointBenchmark final : public Benchmark {
 public:
  CheckpointBenchmark(const Job& job, const Registry& registry)
      : settings_(CheckpointSettings::of(job.values)),
        counts_(job.values.get<CheckpointCounts>()),
        pacing_(job.values.get<CheckpointPacing>()),
        in_training_(job.values.get<SavesInTraining>()),
        duration_(job.values.get<DurationSettings>()),
        stated_workload_(job.values.get<StatedWorkload>()),
        traits_(registry.measured_backend(job).traits),
        has_training_schedule_(sets_training_schedule(job)) {}

  [[nodiscard]] Plan plan(const Scale& scale) const override {
    if (counts_.saves + counts_.loads == 0) {
      throw usage_error("there is no checkpoint to save or to load",
                        by_program("give --num-checkpoints-write, --num-checkpoints-read or both",
                                   "give ++workload.checkpoint.num_checkpoints_write=N, "
                                   "++workload.checkpoint.num_checkpoints_read=N or both"));
    }
    const bool reads_all_metadata =
        settings_.layout == CheckpointSettings::Layout::kPyTorch && scale.ranks > 1;
    const bool loads_others_files =
        counts_.loads > 0 && (counts_.saves == 0 || pacing_.rank_shift || reads_all_metadata);
    if (loads_others_files && !traits_.persistent) {
      throw usage_error(
          "on simulated storage a rank can load only what it has saved in the same job",
          "save at least one, and leave out checkpoint.recovery_rank_shift and checkpoint.layout");
    }
    const CheckpointLayout layout(settings_, scale.ranks);
    layout.check_not_empty();
    Plan plan{.needs = {.loads = {{kCheckpointFolderKey, layout.storage_load()}}}};
    if (duration_.seconds > 0) plan.seconds = duration_.seconds;
    if (counts_.saves > 0) plan.written_folders = {kCheckpointFolderKey};
    if (has_training_schedule_) {
      plan.warnings.emplace_back(
          "the keys that save after so many steps or epochs have no effect without training, where "
          "checkpoint.time_between_checkpoints spaces the saves");
    }
    if (in_training_.in_background || in_training_.restarts)
      plan.warnings.emplace_back("checkpoint.async and checkpoint.restart have no effect without training");
    return plan;
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    std::string lines = CheckpointLayout(settings_, scale.ranks).describe_plan(scale.hosts, counts_);
    if (duration_.seconds == 0) return lines;
    const char* order = counts_.saves > 0 && counts_.loads > 0 ? ", with the saves in its first half" : "";
    return lines + fmt::format(
                       "Duration:  {}{}; a count that is given with it ends its part sooner, and any other "
                       "starts over\n",
                       format_duration(duration_.seconds), order);
  }

  void check(RankContext& context) override {
    Checkpoints checkpoints(settings_, context);
    checkpoints.remove_earlier_saves();
    checkpoints.check(names_to_save());
  }

  void run(RankContext& context) override {
    Checkpoints checkpoints(settings_, context);
    on_rank_zero(context.cluster(), [&] {
      context.events().say(
          fmt::format("A checkpoint of {} has {}", settings_.model.name, checkpoints.layout().describe()));
    });
    save_all(context, checkpoints);
    if (!context.options().hook.empty()) measure_hook(context);
    if (counts_.loads > 0) load_all(context, checkpoints);
  }

  [[nodiscard]] Summary summarize(const Run& run) const override {
    Summary summary = summarize_storage(run);
    const CheckpointHistory history = history_of(run);
    add_dlio_summary(summary, {.workload = stated_workload_, .checkpoints = history}, run);
    summary.verdict.finding = "unclear: only training gives the measurements for a verdict.";
    summary.kept = counted(history.saves.size() + history.loads.size(), "finished transfer");
    warn_of_caches(summary, by_program("checkpoint.recovery_rank_shift, --between-phases",
                                       "++workload.checkpoint.recovery_rank_shift=true"));
    std::ranges::copy(warnings_of_slow_transfers(history), std::back_inserter(summary.warnings));
    if (!history.saves.empty() && !settings_.fsync && !traits_.always_durable)
      summary.warnings.emplace_back(
          "checkpoint.fsync is off, so the saves may have reached only the clients' memory");
    return summary;
  }

  [[nodiscard]] ResultFiles files(const Run& run) const override {
    // The files state when the run ended. Writing them before that could also slow the next save.
    if (!run.end) return {};
    return checkpoint_files({.start = run.start, .seconds = *run.end - run.start}, history_of(run));
  }

  [[nodiscard]] ResultFiles rank_files(const Run& run, int rank) const override {
    ResultFiles own = rank_epoch_file(files(run), rank);
    own.merge(rank_file_without_steps(run.world, stated_workload_, rank));
    return own;
  }

 private:
  [[nodiscard]] Strings names_to_save() const {
    // Without training, each save counts as one step of the only epoch.
    constexpr uint64_t kEpoch = 1;
    Strings names;
    for (uint64_t step = 1; step <= counts_.saves; ++step) names.push_back(checkpoint_name(kEpoch, step));
    return names;
  }

  [[nodiscard]] CheckpointHistory history_of(const Run& run) const {
    CheckpointHistory history = checkpoint_history(settings_, run);
    const Phases hook = run.named(kHookPhase);
    if (!hook.empty()) history.hook_seconds = total_seconds(hook);
    return history;
  }

  /// Collective. Calls `transfer` with 0, 1, 2 and so on, with a pause before each call but the first. It
  /// goes on until that share of the job's duration is over, or the count of `count_key` is reached.
  void repeat(const RankContext& context, const char* count_key, uint64_t count, double share_of_duration,
              const std::function<void(uint64_t)>& transfer) const {
    const bool ignores_count = context.job().ignores_count(count_key);
    for (uint64_t done = 0; done < count || (ignores_count && count > 0); ++done) {
      if (done > 0) {
        const Instant next_start = Clock::now() + from_seconds(pacing_.seconds_between);
        const bool is_over =
            duration_.seconds > 0 && context.cluster().any(context.is_time_up(next_start, share_of_duration));
        if (is_over) return;
        sleep_until(next_start);
      }
      transfer(done);
    }
  }

  /// Collective. Saves beyond the count replace the earlier ones in turn, and so need no more space.
  void save_all(RankContext& context, Checkpoints& checkpoints) const {
    const Strings names = names_to_save();
    const double share_of_duration = counts_.loads > 0 ? 0.5 : 1;
    repeat(context, kSaveCountKey, counts_.saves, share_of_duration, [&](uint64_t index) {
      const SavedCheckpoint saved = checkpoints.save(names[index % names.size()]);
      on_rank_zero(context.cluster(), [&] { checkpoints.post(saved); });
    });
  }

  /// Collective. Runs the hook script as a phase, so that its time is recorded.
  static void measure_hook(RankContext& context) {
    const Phase phase = context.measure_collective(kHookPhase, context.storage(kCheckpointFolderKey),
                                                   [&](Measurement&) { run_hook(context); });
    context.post(phase);
    context.say("The command between the phases took " + format_duration(phase.seconds));
  }

  /// Collective. Loads the checkpoints in turn, and starts again if there are fewer checkpoints than loads.
  void load_all(RankContext& context, Checkpoints& checkpoints) const {
    const Strings names = checkpoints.list_loadable();
    const auto warn_of_going_round = [&](const std::string& loads) {
      context.say(fmt::format("{} go round only {}, which a cache in the storage may serve the second time",
                              loads, counted(names.size(), "checkpoint")),
                  Note::Kind::kWarning);
    };
    const bool is_count_known = duration_.seconds == 0;
    if (is_count_known && names.size() < counts_.loads) warn_of_going_round(counted(counts_.loads, "load"));
    if (pacing_.rank_shift && context.placement().hosts == 1)
      context.say("checkpoint.recovery_rank_shift has no other host to shift to", Note::Kind::kWarning);
    const int rank = context.cluster().rank();
    const uint64_t role = pacing_.rank_shift ? rank_on_next_host(context.topology(), rank) : rank;
    repeat(context, kLoadCountKey, counts_.loads, 1, [&](uint64_t index) {
      if (!is_count_known && index == names.size()) warn_of_going_round("the loads");
      checkpoints.load(names[index % names.size()], role);
    });
  }

  CheckpointSettings settings_;
  CheckpointCounts counts_;
  CheckpointPacing pacing_;
  SavesInTraining in_training_;
  DurationSettings duration_;
  StatedWorkload stated_workload_;
  BackendTraits traits_;
  bool has_training_schedule_;
};

/// Whether a workload that names no kind asks for checkpoints and nothing else.
bool asks_only_for_checkpoints(const Values& values) {
  const auto workflow = values.get<Workflow>();
  return workflow.checkpoint && !workflow.train && !workflow.generate_data;
}

/// What `feedbench checkpoint` sets before the user's own overrides.
Strings command_overrides(const Settings& settings, uint64_t ranks) {
  Strings all{"workflow.generate_data=False", "workflow.train=False", "workflow.checkpoint=True"};
  for (auto& subset : subset_overrides(settings, ranks)) all.push_back(std::move(subset));
  return all;
}

/// What `datasize` prints.
Answer answer_datasize(const Job& job, const Registry& /*registry*/, const SizeQuestion& question) {
  const auto settings = CheckpointSettings::of(job.values);
  const auto [ranks, hosts] = question.scale;
  const CheckpointLayout layout(settings, ranks);
  return {.text = layout.describe_plan(hosts, job.values.get<CheckpointCounts>()),
          .json = text_of({{"checkpoint_bytes", layout.bytes()},
                           {"bytes_per_rank", layout.max_bytes_per_rank()},
                           {"bytes_per_host", layout.max_bytes_per_host(hosts)},
                           {"mode", settings.mode_name()}})};
}

/// Why MLPerf Storage's division does not allow the model on that number of ranks. Empty if it does.
std::string objection_to_job(const Job& job, const std::string& workload, uint64_t ranks,
                             DivisionName division) {
  const auto settings = CheckpointSettings::of(job.values);
  const ModelRanks model_ranks{.ranks_per_copy = settings.model.ranks_per_copy(),
                               .stated_copies = settings.model.data_parallelism,
                               .subset = settings.mode == CheckpointSettings::Mode::kSubset,
                               .ranks = ranks};
  return objection_to_ranks(model_ranks, workload, division);
}

/// What the edition asks of one run besides its number of ranks.
RuleChecks check_checkpoint_run(const Job& job, const Registry& /*registry*/, const Clients& clients,
                                const Division& division) {
  const RunRules& rules = division.run_rules;
  RuleChecks checks;
  if (rules.checkpoints_per_run > 0) {
    const auto counts = job.values.get<CheckpointCounts>();
    checks.push_back(check_checkpoint_counts(counts.saves, counts.loads, rules));
  }
  if (rules.too_few_checkpoint_ranks_per_host > 0 && division.name == DivisionName::kClosed)
    checks.push_back(check_ranks_per_host(clients, rules));
  return checks;
}

/// Whether a result has as many saves and loads as MLPerf Storage asks for.
RuleChecks check_transfer_counts(const Figures& figures) {
  constexpr uint64_t kRequiredOfEach = 10;
  const auto count_measurements = [&](const char* key) {
    const Figure* figure = find_figure(figures, key);
    return figure == nullptr ? 0 : figure->measurements;
  };
  const uint64_t saves = count_measurements(kSaveRateFigure);
  const uint64_t loads = count_measurements(kLoadRateFigure);
  return {{.name = "saves and loads",
           .passed = std::min(saves, loads) >= kRequiredOfEach,
           .detail = fmt::format("{} and {}, of {} each", counted(saves, "save"), counted(loads, "load"),
                                 kRequiredOfEach)}};
}

}  // namespace

Kind checkpoint_kind() {
  return {
      .name = kCheckpointKind,
      .keys = keys_of<Workflow>() + keys_of<CheckpointSettings>() + keys_of<CheckpointCounts>() +
              keys_of<CheckpointPacing>() + keys_of<SavesInTraining>(),
      .resolve =
          [](Resolver& resolver) {
            resolver.use_folder(kCheckpointFolderKey, Rooting::kUnderRootIfUrlOrDirect);
          },
      .make = make_benchmark<CheckpointBenchmark>,
      .follows_duration = true,
      .is_meant_by = asks_only_for_checkpoints,
      .overrides = command_overrides,
      .size = answer_datasize,
      .listing = [](const Job&, const Registry&) { return Listing{.cells = {"checkpoints"}}; },
      .suite_guide = checkpoint_suite_guide,
      .audit = [](const Job&, const Registry&,
                  const std::string& folder) { return audit_checkpoints(folder); },
      .rules = {.free_keys = {"checkpoint.mode", "model.parallelism.data"},
                .objection = objection_to_job,
                // The saves and the loads of one result may be two runs, which need not agree on these keys.
                .stage_keys = {"reader.", "checkpoint.recovery_rank_shift", "checkpoint.keep_last"},
                .check_run = check_checkpoint_run,
                .check_result = check_transfer_counts}};
}

}  // namespace feedbench

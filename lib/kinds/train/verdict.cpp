#include "verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/advice.hpp"
#include "bench/containers.hpp"
#include "bench/disturbance.hpp"
#include "checkpoint/history.hpp"
#include "client_verdict.hpp"
#include "goodput.hpp"
#include "save_verdict.hpp"
#include "step_time.hpp"
#include "storage_verdict.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

/// AU leaves out saves and evaluations, though a real job pays for them. So saves, or waits in evaluation,
/// that take this share of the time are the finding even where AU meets its target.
constexpr double kCostlyShare = 0.1;

/// A reason explains a missed target when it accounts for this share of the lost time, so that no other
/// reason can account for more.
constexpr double kExplainedShare = 0.5;

/// Setting up connections is the cause when its CPU time on the mean host is this share of the lost time, and
/// when it is also more than the second share of all the readers' CPU time.
constexpr double kSetupShareOfLostTime = 0.3;
constexpr double kSetupShareOfCpuTime = 0.5;

/// For a run whose accelerators waited for their readers. The storage is blamed only once the clients are
/// cleared. `target` is the AU that the steps should have reached.
TrainingVerdict slow_readers_verdict(const TrainingEvidence& evidence, double target) {
  if (const auto verdict = client_verdict(evidence)) return *verdict;
  if (const auto verdict = shared_link_verdict(evidence, target)) return *verdict;
  return storage_verdict(evidence);
}

/// Whether an outage or a pause kept the accelerators from computing.
bool has_cost_time(const Disturbance& disturbance) {
  if (disturbance.type == Disturbance::Type::kPause) return true;
  return held_up_a_step(*disturbance.phase, disturbance.standstill);
}

/// Accounts for the time in which the accelerators did not compute.
class RunJudge {
 public:
  explicit RunJudge(const TrainingEvidence& evidence)
      : evidence_(evidence),
        run_(evidence.run),
        au_(evidence.metrics.au_spread.mean),
        step_time_(total_step_time(evidence.epochs)),
        disturbances_(disturbances_of(evidence.run)) {
    // Like goodput, this leaves out the time that it took to replace an earlier run's checkpoints.
    save_seconds_ = total_counter(run_.named(kSavePhase), kStallCounter) +
                    total_counter(evidence.epochs, kFinalDrainCounter);
    for (const Phase* epoch : evidence.epochs)
      step_seconds_ += epoch->seconds - seconds_between_blocks(*epoch);
    std::erase_if(disturbances_, [](const Disturbance& one) { return one.phase->name != kEpochPhase; });
  }

  [[nodiscard]] TrainingVerdict judge() const {
    if (run_.error || evidence_.epochs.empty())
      return unclear_verdict("the run did not train to its end.", "", "");
    if (!run_.ledger.can_pass) {
      return unclear_verdict("storage delivered far less than the figures assume.", "",
                             fmt::format("Check the dataset with {}.", feedbench_command("verify")));
    }
    if (evidence_.training.is_flat_out) return judge_flat_out_run();
    if (evidence_.training.is_throughput_test()) return judge_throughput_test();
    if (goodput_target() > 0 && !misses_goodput() && !evidence_.has_earned_goodput())
      return unearned_goodput_verdict();

    const bool have_steps_passed = evidence_.metrics.meets_target && !have_steps_cost_goodput();
    TrainingVerdict verdict = have_steps_passed ? judge_met_target() : judge_missed_target();
    const std::string slowed_reads = slowed_reads_sentence(evidence_);
    if (!slowed_reads.empty()) verdict.evidence += " " + slowed_reads;
    if (save_seconds_ > 0) verdict.evidence += " " + saves_sentence();
    verdict.evidence = trim(verdict.evidence);
    return verdict;
  }

 private:
  [[nodiscard]] double goodput_target() const { return 100 * evidence_.training.train.goodput_target; }
  [[nodiscard]] bool misses_goodput() const {
    return evidence_.goodput && evidence_.goodput->percent() < goodput_target();
  }
  /// Whether goodput has missed its target, and lost more time in the steps than anywhere else.
  [[nodiscard]] bool have_steps_cost_goodput() const {
    return misses_goodput() &&
           lost_seconds() > std::max(save_seconds_, seconds_without_compute(run_.named(kEvaluationPhase)));
  }
  /// The AU below which the steps are to blame.
  [[nodiscard]] double needed_au() const {
    if (!have_steps_cost_goodput()) return evidence_.au_target;
    const double with_saves = goodput_target() * (step_seconds_ + save_seconds_) / step_seconds_;
    return std::max(evidence_.au_target, std::min(with_saves, 100.0));
  }

  /// The readers set the pace of a flat-out run, so the question is only what held them back.
  [[nodiscard]] TrainingVerdict judge_flat_out_run() const {
    TrainingVerdict verdict = quota_verdict().value_or(slow_readers_verdict(evidence_, needed_au()));
    if (verdict.more_in_flight_helps == false) verdict.advice = "More threads or accelerators will not help.";
    return verdict;
  }

  /// With no compute time there is no target to miss, but the probes of --explain can say what set the rate.
  [[nodiscard]] TrainingVerdict judge_throughput_test() const {
    TrainingVerdict verdict{
        .bottleneck = Bottleneck::kThroughputTest,
        .finding = "not judged: with no compute time this is a throughput test, which has no AU.",
        .advice = "Set train.computation_time to emulate training."};
    if (run_.named(kProbePhase).empty()) return verdict;
    const TrainingVerdict readers = quota_verdict().value_or(slow_readers_verdict(evidence_, needed_au()));
    verdict.evidence = fmt::format("The rate was set by {} {}", readers.finding, readers.evidence);
    verdict.more_in_flight_helps = readers.more_in_flight_helps;
    return verdict;
  }

  /// A run that passes may still have lost time in ways that AU hides or leaves out.
  [[nodiscard]] TrainingVerdict judge_met_target() const {
    const auto costly = std::ranges::find_if(disturbances_, has_cost_time);
    if (costly != disturbances_.end()) return disturbance_verdict(*costly);
    if (const auto verdict = saves_verdict()) return *verdict;
    if (const auto verdict = evaluation_verdict()) return *verdict;

    TrainingVerdict verdict{.bottleneck = Bottleneck::kNone,
                            .finding = "none; the accelerators got their data in time.",
                            .evidence = au_sentence()};
    if (!disturbances_.empty()) verdict.evidence += " Batches that were read ahead bridged an outage.";
    if (evidence_.training.dataset.has_files())
      verdict.advice =
          fmt::format("{} finds how many more this storage can feed.", feedbench_command("find-max"));
    return verdict;
  }

  /// Rules out every other way of losing time before it blames the readers.
  [[nodiscard]] TrainingVerdict judge_missed_target() const {
    if (!disturbances_.empty() && disturbed_seconds() >= kExplainedShare * lost_seconds())
      return disturbance_verdict(disturbances_.front());
    if (const auto verdict = quota_verdict()) return *verdict;
    if (const auto verdict = connections_verdict()) return *verdict;

    // AU reached the target, and the run failed only because it missed the target over whole epochs.
    if (au_ >= needed_au()) return short_epochs_verdict();

    if (const auto verdict = handover_verdict()) return *verdict;
    const double lost = lost_seconds_in_counted_steps();
    if (step_time_.uneven + step_time_.data_wait < kExplainedShare * lost) {
      return unclear_verdict("the time was not lost waiting for data.",
                             fmt::format("Late batches cost {} of the {} that were lost.",
                                         format_duration(step_time_.data_wait), format_duration(lost)),
                             "Look at busy CPUs, and at the network between the hosts.");
    }

    const double compute = step_time_.compute;
    const double au_without_late_batches = 100 * compute / (compute + lost - step_time_.data_wait);
    if (step_time_.uneven > step_time_.data_wait && au_without_late_batches < needed_au())
      return uneven_compute_verdict(au_without_late_batches);

    TrainingVerdict verdict = slow_readers_verdict(evidence_, needed_au());
    // What AU would be if the ranks lost time only to each other's compute times.
    const double best_au = 100 * compute / (compute + step_time_.uneven);
    if (best_au < needed_au()) {
      verdict.evidence += fmt::format(
          " Compute times that differ between ranks allow no more than {:.1f}% on any storage.", best_au);
    }
    return verdict;
  }

  [[nodiscard]] TrainingVerdict short_epochs_verdict() const {
    return unclear_verdict(
        "the epochs are too short to tell.",
        fmt::format("AU was {:.1f}% over whole epochs, against a target of {:g}%.",
                    evidence_.metrics.whole_au, std::max(evidence_.au_target, goodput_target())),
        fmt::format("Use the dataset size that {} gives.", datasize_command(evidence_.training.edition)));
  }

  [[nodiscard]] TrainingVerdict unearned_goodput_verdict() const {
    if (!evidence_.has_ended_before_first_save()) return short_epochs_verdict();
    return unclear_verdict("the run ended before its first save.", au_sentence(),
                           "Run for longer, or save more often.");
  }

  /// Blames one outage or pause, and counts the others in the evidence.
  [[nodiscard]] TrainingVerdict disturbance_verdict(const Disturbance& disturbance) const {
    std::string evidence =
        fmt::format("{} The accelerators lost {} in all.", au_sentence(), format_duration(lost_seconds()));
    if (disturbances_.size() > 1) {
      evidence += fmt::format(" There were {} outages or pauses, of {} together.", disturbances_.size(),
                              format_duration(disturbed_seconds()));
    }
    const Verdict blame = verdict_of(disturbance, run_);
    const bool is_pause = disturbance.type == Disturbance::Type::kPause;
    return {.bottleneck = is_pause ? Bottleneck::kPause : Bottleneck::kStorage,
            .cause = is_pause ? Cause::kNone : Cause::kOutage,
            .host = blame.host,
            .finding = blame.finding,
            .evidence = evidence,
            .advice = blame.advice};
  }

  /// Blames the saves if they took much of the time, or if AU would miss its target with their time counted.
  [[nodiscard]] std::optional<TrainingVerdict> saves_verdict() const {
    const double save_share = save_seconds_ / (step_seconds_ + save_seconds_);
    const double au_with_saves = au_ * (1 - save_share);
    const bool is_costly = save_share >= kCostlyShare || au_with_saves < evidence_.au_target;
    const bool has_cost_goodput =
        misses_goodput() && save_seconds_ > seconds_without_compute(run_.named(kEvaluationPhase));
    if (save_seconds_ == 0 || !(is_costly || has_cost_goodput)) return std::nullopt;
    if (evidence_.training.saves.in_background) {
      TrainingVerdict verdict = background_stall_verdict(evidence_, save_share);
      verdict.evidence = au_sentence();
      return verdict;
    }
    return TrainingVerdict{
        .bottleneck = Bottleneck::kStorage,
        .cause = Cause::kCheckpointSaves,
        .finding =
            fmt::format("the saving of checkpoints, which took {:.0f}% of the time.", 100 * save_share),
        .evidence = au_sentence(),
        .advice = "Save less often, or to storage that writes faster."};
  }

  /// Blames the evaluations if the accelerators waited in them for much of the run's time.
  [[nodiscard]] std::optional<TrainingVerdict> evaluation_verdict() const {
    // An evaluation with no compute time reads as fast as it can, so all of its time is waiting by design.
    if (evidence_.training.train.evaluation_time.expected() == 0 && !misses_goodput()) return std::nullopt;
    const Phases evaluations = run_.named(kEvaluationPhase);
    const double seconds = total_seconds(evaluations);
    const double idle = seconds_without_compute(evaluations);
    const double idle_share = idle / (step_seconds_ + save_seconds_ + seconds);
    if (idle == 0 || (idle_share < kCostlyShare && !misses_goodput())) return std::nullopt;
    return TrainingVerdict{
        .bottleneck = Bottleneck::kEvaluation,
        .finding = fmt::format("evaluation, in which the accelerators waited for {:.0f}% of the run's time.",
                               100 * idle_share),
        .evidence = fmt::format("{} That leaves out {} of evaluation, of which they were idle for {}.",
                                au_sentence(), format_duration(seconds), format_duration(idle)),
        .advice =
            "Evaluation asks for data faster than the readers bring it: try a higher reader.read_threads."};
  }

  /// Blames a cgroup's CPU quota. A thread is mostly throttled inside a read, where the wait would look like
  /// slow storage. The ranks go in lock-step, so one throttled host holds back all.
  [[nodiscard]] std::optional<TrainingVerdict> quota_verdict() const {
    const Throttling worst = worst_throttling(run_, evidence_.epochs);
    // The counters also cover the saves within an epoch, which cost the steps nothing.
    const double seconds_in_steps = worst.seconds - (total_seconds(evidence_.epochs) - step_seconds_);
    if (seconds_in_steps <= 0 || seconds_in_steps < kExplainedShare * lost_seconds()) return std::nullopt;
    return TrainingVerdict{
        .bottleneck = Bottleneck::kClientCpu,
        .cause = Cause::kCpuQuota,
        .host = run_.world.hosts[worst.host].facts.hostname,
        .finding = name_cpu_quota(run_, worst.host) + ", not the storage.",
        .evidence = fmt::format("It throttled the ranks for about {}, and the accelerators lost {}.",
                                format_duration(worst.seconds), format_duration(lost_seconds())),
        .advice = fmt::format("{}.", kRaiseCpuQuota)};
  }

  /// Blames the setting up of connections to object storage. Threads that set up TLS wait for each other
  /// inside an open, where that wait would look like slow storage.
  [[nodiscard]] std::optional<TrainingVerdict> connections_verdict() const {
    if (!run_.traits.request_per_range) return std::nullopt;
    double setup_seconds = 0;
    for (const Phase* epoch : evidence_.epochs) setup_seconds += epoch->io.load.setup_cpu_seconds;
    const double setup_seconds_per_host = setup_seconds / static_cast<double>(run_.world.hosts.size());
    const bool explains_lost_time = setup_seconds_per_host >= kSetupShareOfLostTime * lost_seconds();
    const bool is_most_cpu_time =
        setup_seconds > kSetupShareOfCpuTime * use_of_all_hosts(evidence_).cpu_seconds;
    if (!explains_lost_time || !is_most_cpu_time) return std::nullopt;
    return TrainingVerdict{
        .bottleneck = Bottleneck::kClientCpu,
        .cause = Cause::kConnections,
        .finding = "the clients, which spent their CPUs on setting up connections; not the storage.",
        .evidence = fmt::format("That took {} of CPU time, and the accelerators lost {}.",
                                format_duration(setup_seconds), format_duration(lost_seconds())),
        .advice =
            "Use longer epochs or fewer connections, and check that the server keeps its connections open."};
  }

  /// Blames the workload's own time to receive each batch, which the steps count as waiting for data.
  [[nodiscard]] std::optional<TrainingVerdict> handover_verdict() const {
    const double handover = evidence_.training.reader.handover_time;
    const double compute = evidence_.training.train.computation_time.expected();
    const double seconds = step_time_.compute * handover / compute;
    if (handover == 0 || seconds < kExplainedShare * lost_seconds_in_counted_steps()) return std::nullopt;
    return unclear_verdict("mostly the workload's own time to receive each batch.",
                           fmt::format("{} reader.handover_time allows no more than {:.1f}% on any storage.",
                                       au_sentence(), 100 * compute / (compute + handover)),
                           "To judge the storage alone, set " + as_setting("reader.handover_time=0") + ".");
  }

  [[nodiscard]] TrainingVerdict uneven_compute_verdict(double au_without_late_batches) const {
    return {
        .bottleneck = Bottleneck::kUnevenCompute,
        .finding =
            "ranks wait for the slowest step, since their compute times differ; storage is not the cause.",
        .evidence = fmt::format("That cost {}, and late batches {}. With no late batch AU would be {:.1f}%.",
                                format_duration(step_time_.uneven), format_duration(step_time_.data_wait),
                                au_without_late_batches),
        .advice = "To judge the storage, give train.computation_time one fixed value."};
  }

  /// The time of all steps in which the accelerators did not compute.
  [[nodiscard]] double lost_seconds() const {
    return (1 - (evidence_.metrics.whole_au / 100)) * step_seconds_;
  }

  /// The time in which the accelerators did not compute, in the steps that AU counts and `step_time_` covers.
  /// It follows from AU = 100 × compute / (compute + lost).
  [[nodiscard]] double lost_seconds_in_counted_steps() const {
    return au_ > 0 ? step_time_.compute * ((100 / au_) - 1) : 0;
  }

  [[nodiscard]] double disturbed_seconds() const {
    double seconds = 0;
    for (const Disturbance& disturbance : disturbances_) seconds += disturbance.standstill.seconds;
    return seconds;
  }

  [[nodiscard]] std::string au_sentence() const {
    return fmt::format("AU was {:.1f}% against a target of {:g}%.", au_, evidence_.au_target);
  }

  [[nodiscard]] std::string saves_sentence() const {
    if (evidence_.training.saves.in_background) {
      const bool has_final_drain = total_counter(evidence_.epochs, kFinalDrainCounter) > 0;
      return fmt::format(
          "The accelerators stood still for {} at {}{}, which AU leaves out, beside {} of steps.",
          format_duration(save_seconds_), counted(run_.named(kSavePhase).size(), "background save"),
          has_final_drain ? " and for the end of the last" : "", format_duration(step_seconds_));
    }
    return fmt::format(
        "The accelerators stood still for {} in {} with their records and deletes, which AU leaves out, "
        "beside {} of steps.",
        format_duration(save_seconds_), counted(run_.named(kSavePhase).size(), "checkpoint save"),
        format_duration(step_seconds_));
  }

  const TrainingEvidence& evidence_;
  const Run& run_;
  double au_;                              ///< In percent, as the mean over epochs.
  StepTime step_time_;                     ///< Summed over the epochs.
  std::vector<Disturbance> disturbances_;  ///< The outages and pauses in the epochs, the longest first.
  double save_seconds_ = 0;                ///< The time for which the accelerators stood still in saves.
  double step_seconds_ = 0;                ///< The rest of the epochs' time.
};

}  // namespace

bool TrainingEvidence::has_ended_before_first_save() const {
  return training.workflow.checkpoint && run.named(kSavePhase).empty();
}

bool TrainingEvidence::has_earned_goodput() const {
  if (has_ended_before_first_save()) return false;
  return !too_short || metrics.whole_au >= 100 * training.train.goodput_target;
}

TrainingVerdict verdict_of(const TrainingEvidence& evidence) { return RunJudge(evidence).judge(); }

}  // namespace feedbench

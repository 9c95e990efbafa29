#include "verdict.hpp"
#include "bench/disturbance.hpp"
#include "checkpoint/history.hpp"
#include "step_time.hpp"
#include "storage_verdict.hpp"
#include "summary.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace feedbench {
namespace {

/// A host whose accelerators wait, and whose bytes take, this many times as long as on the median other host.
constexpr double kStragglerWait = 3;
constexpr double kStragglerService = 1.5;
constexpr double kFullLink = 0.85;
/// Saves, or waits in evaluation, that take this share of the time are the finding, even where AU meets its
/// target.
constexpr double kCostlyShare = 0.1;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

/// Readers' time on a CPU or waiting for one, against their time in calls to storage, which includes most of
/// it.
bool is_cpu_bound(const HostUse& use) {
  return use.cpu_seconds + use.cpu_wait_seconds > 0.5 * use.storage_seconds;
}

class Judge {
 public:
  explicit Judge(const TrainingEvidence& evidence)
      : evidence_(evidence),
        run_(evidence.run),
        train_(evidence.metrics),
        steps_(total_step_time(evidence.epochs)),
        seconds_(total_seconds(evidence.epochs)) {
    for (size_t host = 0; host < run_.world.hosts.size(); ++host) {
      hosts_.push_back(total_use(evidence.epochs, host));
      all_.add_sums(hosts_.back());
    }
    for (const Phase* epoch : evidence.epochs) {
      const double between_blocks = seconds_between_blocks(*epoch);
      saving_ += between_blocks + epoch->counter(kFinalSaveCounter);
      stepping_ += epoch->seconds - between_blocks;
    }
    disturbances_ = disturbances_of(run_);
    std::erase_if(disturbances_, [](const Disturbance& one) { return one.phase->name != kEpochPhase; });
  }

  [[nodiscard]] Verdict judge() const {
    if (run_.error || evidence_.epochs.empty()) return unclear("the run did not train to its end.", "", "");
    if (!run_.ledger.adds_up)
      return unclear("storage delivered far less than the figures assume.", "",
                     "Check the dataset with `feedbench verify`.");
    if (evidence_.training.is_throughput_test()) return throughput_test();

    Verdict verdict = train_.meets_target ? for_met_target() : for_missed_target();
    if (saving_ > 0 && verdict.cause != kSavesCause)
      verdict.evidence = trim(verdict.evidence + " " + saves_sentence());
    return verdict;
  }

 private:
  static constexpr const char* kSavesCause = "checkpoint_saves";

  [[nodiscard]] std::string au_sentence() const {
    return fmt::format("AU was {:.1f}% against a target of {:g}%.", train_.au_spread.mean,
                       evidence_.au_target);
  }

  /// Of the steps' time, that in which the accelerators did not compute.
  [[nodiscard]] double lost_seconds() const { return (1 - (train_.whole_au / 100)) * stepping_; }

  [[nodiscard]] double disturbed_seconds() const {
    double seconds = 0;
    for (const Disturbance& one : disturbances_) seconds += one.standstill.seconds;
    return seconds;
  }

  static bool has_cost_time(const Disturbance& one) {
    return one.type == Disturbance::Type::kPause || held_up_a_step(*one.phase, one.standstill);
  }

  [[nodiscard]] Verdict for_met_target() const {
    const auto costly = std::ranges::find_if(disturbances_, has_cost_time);
    if (costly != disturbances_.end()) return disturbed(*costly);
    const double saved_share = saving_ / (stepping_ + saving_);
    const bool saves_miss_target = train_.au_spread.mean * (1 - saved_share) < evidence_.au_target;
    if (saved_share >= kCostlyShare || saves_miss_target) {
      return {.bottleneck = "storage",
              .cause = kSavesCause,
              .finding = fmt::format("the saving of checkpoints, which took {:.0f}% of the time.",
                                     100 * saved_share),
              .evidence = au_sentence() + " " + saves_sentence(),
              .advice = "Save less often, or to storage that writes faster."};
    }
    if (const auto waiting = waits_in_evaluation()) return *waiting;
    return {.bottleneck = "none",
            .finding = "none: the accelerators were kept fed.",
            .evidence = disturbances_.empty()
                            ? au_sentence()
                            : au_sentence() + " Batches that were read ahead bridged an outage.",
            .advice = evidence_.training.dataset.has_files()
                          ? "`feedbench find-max` finds how many more this storage can feed."
                          : ""};
  }

  [[nodiscard]] std::optional<Verdict> waits_in_evaluation() const {
    const Phases evaluations = run_.named(kEvaluationPhase);
    const double seconds = total_seconds(evaluations);
    const double idle = idle_seconds(evaluations);
    const double share = idle / (stepping_ + saving_ + seconds);
    // With no compute time, evaluation reads flat out by design.
    if (share < kCostlyShare || evidence_.training.train.evaluation_time.expected() == 0) return std::nullopt;
    return Verdict{
        .bottleneck = "evaluation",
        .finding = fmt::format("evaluation, in which the accelerators waited for {:.0f}% of the run's time.",
                               100 * share),
        .evidence = fmt::format("{} That leaves out {} of evaluation, of which they were idle for {}.",
                                au_sentence(), format_duration(seconds), format_duration(idle)),
        .advice =
            "Evaluation asks for data faster than the readers bring it: try a higher reader.read_threads."};
  }

  [[nodiscard]] Verdict for_missed_target() const {
    if (!disturbances_.empty() && disturbed_seconds() >= 0.5 * lost_seconds())
      return disturbed(disturbances_.front());
    if (const auto host = busy_with_connections()) return *host;
    if (train_.au_spread.mean >= evidence_.au_target) {
      return unclear("the epochs are too short to tell.",
                     fmt::format("AU was {:.1f}% over whole epochs, against a target of {:g}%.",
                                 train_.whole_au, evidence_.au_target),
                     "Use the dataset size that `feedbench datasize` gives.");
    }

    const double lost = train_.au_spread.mean > 0 ? steps_.compute * ((100 / train_.au_spread.mean) - 1) : 0;
    if (steps_.uneven + steps_.data_wait < 0.5 * lost) return without_waits(lost);
    const double au_without_waits = 100 * steps_.compute / (steps_.compute + lost - steps_.data_wait);
    if (steps_.uneven > steps_.data_wait && au_without_waits < evidence_.au_target)
      return uneven_steps(au_without_waits);
    Verdict verdict = for_slow_readers();
    if (best_au() < evidence_.au_target)
      verdict.evidence += fmt::format(
          " Compute times that differ between ranks allow no more than {:.1f}% on any storage.", best_au());
    return verdict;
  }

  [[nodiscard]] Verdict for_slow_readers() const {
    if (const auto host = straggler()) return slow_host(*host);
    for (size_t host = 0; host < hosts_.size(); ++host) {
      if (const auto link = full_link(host)) {
        return {.bottleneck = "client_network",
                .host = name(host),
                .finding = "the network link of " + name(host) + ".",
                .evidence = *link,
                .advice = "Add client hosts or links."};
      }
    }
    const double preprocessing = evidence_.preprocess_seconds;
    if (preprocessing > std::max(all_.storage_seconds, all_.cpu_seconds + all_.cpu_wait_seconds)) {
      return unclear("neither storage nor the client, but the workload's own preprocessing time.",
                     fmt::format("Readers slept {} for it, and spent {} in storage.",
                                 format_duration(preprocessing), format_duration(all_.storage_seconds)),
                     "Raise reader.read_threads.");
    }
    if (is_cpu_bound(all_)) {
      return {.bottleneck = "client_cpu",
              .finding = "the clients' CPUs, not the storage.",
              .evidence = cpu_evidence(all_),
              .advice = "Use more client hosts or cores, and stop other work on them."};
    }
    return storage_verdict(evidence_);
  }

  [[nodiscard]] Verdict throughput_test() const {
    Verdict verdict{.bottleneck = "throughput_test",
                    .finding = "not judged: with no compute time this is a throughput test, which has no AU.",
                    .advice = "Set train.computation_time to emulate training."};
    if (run_.named(kProbePhase).empty()) return verdict;
    const Verdict readers = for_slow_readers();
    verdict.evidence = fmt::format("The rate was set by {} {}", readers.finding, readers.evidence);
    verdict.more_in_flight_helps = readers.more_in_flight_helps;
    return verdict;
  }

  [[nodiscard]] std::string saves_sentence() const {
    return fmt::format(
        "The accelerators stood still for {} in {} with their records and deletes, which AU leaves out, "
        "beside {} of steps.",
        format_duration(saving_), counted(run_.named(kSavePhase).size(), "checkpoint save"),
        format_duration(stepping_));
  }

  [[nodiscard]] Verdict disturbed(const Disturbance& longest) const {
    std::string evidence =
        fmt::format("{} The accelerators lost {} in all.", au_sentence(), format_duration(lost_seconds()));
    if (disturbances_.size() > 1)
      evidence += fmt::format(" There were {} outages or pauses, of {} together.", disturbances_.size(),
                              format_duration(disturbed_seconds()));
    if (longest.type == Disturbance::Type::kPause) {
      return {.bottleneck = "pause",
              .host = lone_host_of(longest, run_),
              .finding = "a pause, not the storage or the CPUs: " + describe(longest, run_) + ".",
              .evidence = evidence,
              .advice =
                  "Find what stopped the ranks, such as a signal, a scheduler or a paused virtual machine, "
                  "and run again."};
    }
    return {.bottleneck = "storage",
            .cause = "outage",
            .host = lone_host_of(longest, run_),
            .finding = "an outage: " + describe(longest, run_) + ".",
            .evidence = evidence,
            .advice = "Look in the logs of the storage and the network for that time, and run again."};
  }

  /// Threads that set up TLS wait for each other inside an open, where that looks like slow storage.
  [[nodiscard]] std::optional<Verdict> busy_with_connections() const {
    double cpu = 0;
    for (const Phase* epoch : evidence_.epochs) cpu += epoch->io.load.setup_cpu_seconds;
    const bool is_cause =
        cpu / static_cast<double>(hosts_.size()) >= 0.3 * lost_seconds() && cpu > 0.5 * all_.cpu_seconds;
    if (!is_cause || !run_.traits.request_per_range) return std::nullopt;
    return Verdict{
        .bottleneck = "client_cpu",
        .cause = "connections",
        .finding = "the clients, which spent their CPUs on setting up connections; not the storage.",
        .evidence = fmt::format("That took {} of CPU time, and the accelerators lost {}.",
                                format_duration(cpu), format_duration(lost_seconds())),
        .advice =
            "Name the endpoint's one authority with storage.storage_options.ca_file, so that the system's "
            "are not read for each connection, or use longer epochs."};
  }

  /// What AU would be if ranks lost time only to each other's compute times.
  [[nodiscard]] double best_au() const { return 100 * steps_.compute / (steps_.compute + steps_.uneven); }

  [[nodiscard]] Verdict uneven_steps(double au_without_waits) const {
    return {
        .bottleneck = "uneven_compute",
        .finding =
            "ranks wait for the slowest step, since their compute times differ; storage is not the cause.",
        .evidence =
            fmt::format("That cost {}, and late batches {}. With no late batch AU would be {:.1f}%.",
                        format_duration(steps_.uneven), format_duration(steps_.data_wait), au_without_waits),
        .advice = "To judge the storage, give train.computation_time one fixed value."};
  }

  [[nodiscard]] const std::string& name(size_t host) const { return run_.world.hosts[host].facts.hostname; }

  static Verdict unclear(const std::string& finding, const std::string& evidence, const std::string& advice) {
    return {.finding = "unclear: " + finding, .evidence = evidence, .advice = advice};
  }

  static std::string cpu_evidence(const HostUse& use) {
    return fmt::format("Readers ran for {} and waited {} for a CPU, beside {} in calls to storage.",
                       format_duration(use.cpu_seconds), format_duration(use.cpu_wait_seconds),
                       format_duration(use.storage_seconds));
  }

  [[nodiscard]] Verdict without_waits(double lost) const {
    return unclear("the time was not lost waiting for data.",
                   fmt::format("Late batches cost {} of the {} that were lost.",
                               format_duration(steps_.data_wait), format_duration(lost)),
                   "Look at busy CPUs, and at the network between the hosts.");
  }

  [[nodiscard]] double wait_of(size_t host) const {
    return hosts_[host].batch_wait_seconds / static_cast<double>(run_.world.hosts[host].ranks.size());
  }

  /// Seconds that readers spend on a GiB.
  [[nodiscard]] double service_of(size_t host) const {
    const HostUse& use = hosts_[host];
    return std::max(use.storage_seconds, use.cpu_seconds + use.cpu_wait_seconds) * 0x1p30 /
           std::max(static_cast<double>(use.bytes_read), 1.0);
  }

  [[nodiscard]] double median_without(size_t left_out, double (Judge::*figure)(size_t) const) const {
    std::vector<double> values;
    for (size_t host = 0; host < hosts_.size(); ++host) {
      if (host != left_out) values.push_back((this->*figure)(host));
    }
    return median(values);
  }

  [[nodiscard]] std::optional<size_t> straggler() const {
    size_t worst = 0;
    for (size_t host = 1; host < hosts_.size(); ++host) worst = wait_of(host) > wait_of(worst) ? host : worst;
    const bool stands_out = hosts_.size() > 1 &&
                            wait_of(worst) > kStragglerWait * median_without(worst, &Judge::wait_of) &&
                            service_of(worst) > kStragglerService * median_without(worst, &Judge::service_of);
    return stands_out ? std::optional(worst) : std::nullopt;
  }

  [[nodiscard]] Verdict slow_host(size_t host) const {
    const char* part = full_link(host)              ? "network link, which is full"
                       : is_cpu_bound(hosts_[host]) ? "CPUs, which its readers lack"
                                                    : "mount, link and path to the storage";
    return {.bottleneck = "straggler",
            .host = name(host),
            .finding = fmt::format("one host, {}, held back the others.", name(host)),
            .evidence = fmt::format("Its accelerators waited {} for data, against {} elsewhere, and its "
                                    "reads took {:.1f} times as long.",
                                    format_duration(wait_of(host)),
                                    format_duration(median_without(host, &Judge::wait_of)),
                                    service_of(host) / median_without(host, &Judge::service_of)),
            .advice = fmt::format("Check its {}, or run without it.", part)};
  }

  /// The evidence, when a host has received at about the speed of one of its links or of all together.
  [[nodiscard]] std::optional<std::string> full_link(size_t host) const {
    const HostFacts& facts = run_.world.hosts[host].facts;
    if (facts.data_mount.is_local() || run_.traits.simulated) return std::nullopt;
    const double megabits =
        static_cast<double>(hosts_[host].usage.network_bytes.value_or(0)) * 8e-6 / seconds_;
    std::vector<double> speeds{0};
    for (const Link& link : facts.links) speeds[0] += speeds.emplace_back(link.megabits.value_or(0));
    for (const double speed : speeds) {
      if (megabits > kFullLink * speed && megabits < 1.02 * speed)
        return fmt::format("It received {:.0f} of {:.0f} Mbit/s.", megabits, speed);
    }
    return std::nullopt;
  }

  const TrainingEvidence& evidence_;
  const Run& run_;
  const StepMetrics& train_;
  StepTime steps_;
  double saving_ = 0;                      ///< Seconds of standing still for saves,
  double stepping_ = 0;                    ///< of steps,
  double seconds_;                         ///< and of all epochs.
  std::vector<Disturbance> disturbances_;  ///< Of the epochs, the longest first.
  std::vector<HostUse> hosts_;
  HostUse all_;
};

}  // namespace

Verdict verdict_of(const TrainingEvidence& evidence) { return Judge(evidence).judge(); }

}  // namespace feedbench

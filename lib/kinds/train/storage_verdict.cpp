// Tells the storage's bandwidth from its latency. queue_evidence.hpp has the tests on a run's own reads, and
// probe.hpp the probes of --explain. scripts/check-verdicts tries the thresholds on mounts with known limits.

#include "storage_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/advice.hpp"
#include "bench/containers.hpp"
#include "bench/disturbance.hpp"
#include "kinds/train.hpp"
#include "probe.hpp"
#include "queue_evidence.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

// Thresholds for the run's own reads.

/// Stalls are the finding when they make up this share of the lost time.
constexpr double kStalledShare = 0.5;
/// Calls can queue behind each other only where they overlap, which they do from this queue depth.
constexpr double kLeastOverlappingDepth = 1.5;
/// Opens are the suspect when they take this share of the readers' time in storage.
constexpr double kMostlyOpensShare = 0.6;
/// The storage is never idle when a read is in flight for this share of the time.
constexpr double kAlwaysReadingShare = 0.92;
/// The storage is clearly idle between reads when one is in flight for no more than this share of the time.
constexpr double kOftenIdleShare = 0.65;

// Thresholds for the probes.

/// Twice the requests in flight help when they raise the rate by this factor, which is well beyond noise.
constexpr double kClearGain = 1.3;
/// They do not help when they raise it by no more than this factor. In between, the verdict promises nothing.
constexpr double kNoGain = 1.1;
/// The same for a flat-out run, whose ceiling is meant to show a loss of a few percent.
constexpr double kNoGainOnCeiling = 1.05;
/// The second probe must reach this multiple of the first's queue depth, or it cannot show a clear gain.
constexpr double kLeastDepthGain = 1.4;
/// The first probe's rate must lie between these multiples of the run's rate. Otherwise a cache or another
/// user of the storage has had a part in one of the two.
constexpr double kSlowestRepeat = 0.7;
constexpr double kFastestRepeat = 1.4;
/// It is opens that queue when less than this share of the second probe's added requests wait in reads.
constexpr double kFewInReadsShare = 0.25;
/// A host's CPUs have limited a probe when they were busy for more than this percentage of the time, and the
/// probe's own ranks took more than this share of them.
constexpr uint64_t kFullCpuPercent = 90;
constexpr double kOwnCpuShare = 0.3;

// Thresholds for the advice.

/// More threads are advised when twice as many can keep this multiple of the requests in flight.
constexpr double kUsefulDepthGain = 1.5;
/// Larger requests are advised only for files that take several: more than this many of the mount's
/// read-ahead windows, or of the reader's transfers.
constexpr uint64_t kFewReadAheadsPerFile = 4;
constexpr double kFewTransfersPerFile = 2;

/// What one source of evidence says about the storage. The default says nothing.
struct Diagnosis {
  Cause cause = Cause::kUnsettled;  ///< Or `kBandwidth`, `kReadLatency` or `kOpenLatency`.
  /// Whether the storage would deliver more with twice the requests in flight. Nothing if that is not known.
  std::optional<bool> more_in_flight_helps;
  std::string evidence;  ///< Sentences, or empty.
};

/// The verdict's finding for the cause of a `Diagnosis`.
const char* finding_of(Cause cause) {
  switch (cause) {
    case Cause::kBandwidth:
      return "the storage's bandwidth.";
    case Cause::kReadLatency:
      return "the storage's latency in reads.";
    case Cause::kOpenLatency:
      return "the storage's latency in opening files.";
    default:
      return "the storage; this run cannot show whether its bandwidth or its latency is the limit.";
  }
}

/// The latency of the opens or of the reads, whichever took more of the readers' time.
Cause larger_latency_of(const ReadTotals& totals) {
  return totals.open_share() > 0.5 ? Cause::kOpenLatency : Cause::kReadLatency;
}

/// The stalls in some epochs. A stall is a silence of the storage that is too short to be called an outage.
struct ShortSilenceTotals {
  uint64_t count = 0;         ///< Of the stalls during which the ranks were running.
  double seconds = 0;         ///< Of those stalls.
  double paused_seconds = 0;  ///< Of the stalls that overlap a pause of the ranks, which may be their cause.
};

ShortSilenceTotals total_short_silences(const Phases& epochs) {
  ShortSilenceTotals totals;
  for (const Phase* epoch : epochs) {
    for (const Standstill& stall : short_silences_of(*epoch)) {
      const auto overlaps_stall = [&](const Standstill& pause) { return pause.overlaps(stall); };
      if (std::ranges::any_of(epoch->pauses, overlaps_stall)) {
        totals.paused_seconds += stall.seconds;
      } else {
        ++totals.count;
        totals.seconds += stall.seconds;
      }
    }
  }
  return totals;
}

/// Blames stalls, if they make up much of the lost time. This test comes first, because in the other tests a
/// few calls that hang would pass for the latency of all calls.
std::optional<TrainingVerdict> short_silences_verdict(const Phases& epochs) {
  const ShortSilenceTotals stalls = total_short_silences(epochs);
  const double lost_seconds = seconds_without_compute(epochs);
  const double least_seconds = kStalledShare * lost_seconds;
  const double all_seconds = stalls.seconds + stalls.paused_seconds;
  if (all_seconds == 0 || all_seconds < least_seconds) return std::nullopt;
  if (stalls.count == 0 || stalls.seconds < least_seconds) {
    return unclear_verdict(
        "reads stood still, but so did the ranks.",
        fmt::format("Stalls took {}, and those in which ranks were paused took {} of that.",
                    format_duration(all_seconds), format_duration(stalls.paused_seconds)),
        "Find what stopped the ranks, such as a signal or a busy host, and run again.");
  }
  return TrainingVerdict{
      .bottleneck = Bottleneck::kStorage,
      .cause = Cause::kUnsettled,
      .finding = fmt::format("the storage, which had {} too short to call an outage.",
                             counted(stalls.count, "stall")),
      .evidence = fmt::format("In those it answered nothing for {}, and the accelerators lost {}.",
                              format_duration(stalls.seconds), format_duration(lost_seconds)),
      .advice = "Look for the stalls in the logs of the storage and the network, and run again."};
}

/// The totals of a probe, up to the moment at which it was told to stop.
ReadTotals totals_of_probe(const Phase& probe) {
  return totals_under_full_load({&probe}, probe.counter(kProbeSecondsCounter));
}

/// Diagnoses the storage from the run's own reads, lets the probes overrule that, and words the advice.
class StorageJudge {
 public:
  explicit StorageJudge(const TrainingEvidence& evidence)
      : evidence_(evidence),
        training_(evidence.training),
        run_totals_(totals_under_full_load(evidence.epochs)),
        pass_(training_.pass(kTrain, evidence.run.world.ranks())),
        probes_(evidence.run.named(kProbePhase)) {}

  [[nodiscard]] TrainingVerdict judge() const {
    Diagnosis found = diagnose_own_reads();
    const bool has_both_probes = probes_.size() == 2;
    if (has_both_probes) found = diagnose_probes(found);

    std::string evidence = fmt::format("Under full load it delivered {}/s with {:.1f} requests in flight.",
                                       format_bytes(run_totals_.bytes_per_second()), run_totals_.in_flight());
    if (!found.evidence.empty()) evidence += " " + found.evidence;
    return {.bottleneck = Bottleneck::kStorage,
            .cause = found.cause,
            .more_in_flight_helps = found.more_in_flight_helps,
            .finding = finding_of(found.cause),
            .evidence = evidence,
            .advice = advice_for(found)};
  }

 private:
  [[nodiscard]] Diagnosis diagnose_own_reads() const {
    const std::optional<QueueEvidence> by_depth = evidence_of_depth(evidence_.epochs);
    std::optional<QueueEvidence> by_first_reads;
    // An object's first bytes come with the answer to its open, so its first read tells nothing.
    if (run_totals_.reads_in_flight() >= kLeastOverlappingDepth && !training_.traits.request_per_range)
      by_first_reads = evidence_of_first_reads(evidence_.epochs);
    const bool tests_disagree = by_depth && by_first_reads && by_depth->queued != by_first_reads->queued;
    if (tests_disagree) return {};

    const std::optional<QueueEvidence>& reads = by_depth ? by_depth : by_first_reads;
    if (reads && !reads->queued)
      return {
          .cause = larger_latency_of(run_totals_), .more_in_flight_helps = true, .evidence = reads->sentence};
    if (run_totals_.open_share() >= kMostlyOpensShare) return diagnose_opens();
    // Reads that queue only in bursts leave the storage idle in between, so its bandwidth is not used up.
    if (reads && run_totals_.reading_share() >= kAlwaysReadingShare)
      return {.cause = Cause::kBandwidth, .more_in_flight_helps = false, .evidence = reads->sentence};
    return {};
  }

  /// For a run whose readers spent most of their time in opens.
  [[nodiscard]] Diagnosis diagnose_opens() const {
    // Where a read is in flight most of the time, reads may be using up the bandwidth behind the slow opens.
    const bool is_often_idle = run_totals_.reading_share() <= kOftenIdleShare;
    if (!is_often_idle && !training_.traits.request_per_range) return {};
    Diagnosis found{.cause = Cause::kOpenLatency,
                    .evidence = fmt::format("Opens took {:.0f}% of the readers' time in storage.",
                                            100 * run_totals_.open_share())};
    if (run_totals_.in_flight() < kLeastOverlappingDepth) return found;
    const std::optional<QueueEvidence> opens = evidence_of_opens(evidence_.epochs);
    if (!opens) return found;

    found.evidence += " " + opens->sentence;
    if (opens->queued) {
      found.more_in_flight_helps = false;
    } else if (is_often_idle) {
      found.more_in_flight_helps = true;
    }
    return found;
  }

  /// Compares the two probes. Where they cannot be trusted, `own` stands, and its evidence says why.
  [[nodiscard]] Diagnosis diagnose_probes(const Diagnosis& own) const {
    const ReadTotals first = totals_of_probe(*probes_[0]);
    const ReadTotals second = totals_of_probe(*probes_[1]);
    const std::string rates =
        fmt::format("Without compute time it delivered {}/s with {:.1f} in flight, and {}/s with {:.1f}.",
                    format_bytes(first.bytes_per_second()), first.in_flight(),
                    format_bytes(second.bytes_per_second()), second.in_flight());
    const auto inconclusive = [&](std::string_view why) {
      Diagnosis kept = own;
      kept.evidence = trim(fmt::format("{} {} {}", own.evidence, rates, why));
      return kept;
    };
    if (const auto why = reason_to_distrust_probes(first, second)) return inconclusive(*why);

    const double gain = second.bytes_per_second() / first.bytes_per_second();
    if (gain >= kClearGain)
      return {.cause = larger_latency_of(first), .more_in_flight_helps = true, .evidence = rates};
    if (is_short_of_cpu(*probes_[1])) return inconclusive("The clients' CPUs held the second probe back.");

    // The storage can deliver clearly more than it did in the run, so the run had not used up its bandwidth.
    const double gain_on_run = second.bytes_per_second() / run_totals_.bytes_per_second();
    if (gain_on_run >= kClearGain) return {.cause = larger_latency_of(run_totals_), .evidence = rates};

    // The storage is at a limit. The added requests wait wherever that limit is, in opens or in reads.
    const double added_requests = second.in_flight() - first.in_flight();
    const double added_reads = second.reads_in_flight() - first.reads_in_flight();
    const bool opens_queue = added_reads < kFewInReadsShare * added_requests;
    Diagnosis found{.cause = opens_queue ? Cause::kOpenLatency : Cause::kBandwidth, .evidence = rates};
    const double no_gain = training_.is_flat_out ? kNoGainOnCeiling : kNoGain;
    if (std::max(gain, gain_on_run) <= no_gain) found.more_in_flight_helps = false;
    return found;
  }

  /// A sentence that says why the probes' rates cannot be compared, if they cannot.
  [[nodiscard]] std::optional<std::string_view> reason_to_distrust_probes(const ReadTotals& first,
                                                                          const ReadTotals& second) const {
    if (first.work.bytes == 0 || second.in_flight() < kLeastDepthGain * first.in_flight())
      return "Twice the threads added too few requests to show the limit.";
    const auto was_disturbed = [](const Phase* probe) { return !disturbances_of(*probe).empty(); };
    if (std::ranges::any_of(probes_, was_disturbed)) return "The probes met an outage or a pause.";

    // The first probe should repeat the run. It may be faster by as much as its queue is deeper.
    const double rate_against_run = first.bytes_per_second() / run_totals_.bytes_per_second();
    const double depth_against_run = std::max(1.0, first.in_flight() / run_totals_.in_flight());
    if (rate_against_run < kSlowestRepeat || rate_against_run > kFastestRepeat * depth_against_run)
      return "Those rates differ too much from the run's to show the limit.";
    return std::nullopt;
  }

  /// Whether a probe's readers had used up the CPUs, or the CPU quota, of any host.
  [[nodiscard]] bool is_short_of_cpu(const Phase& probe) const {
    constexpr double kMostThrottledShare = 0.1;
    if (worst_throttling(evidence_.run, {&probe}).seconds > kMostThrottledShare * probe.seconds) return true;
    for (size_t host = 0; host < probe.hosts.size(); ++host) {
      const HostUse& use = probe.hosts[host];
      const uint64_t busy_ticks = use.usage.busy_ticks.value_or(0);
      const uint64_t all_ticks = use.usage.all_ticks.value_or(0);
      const bool host_is_full = 100 * busy_ticks > kFullCpuPercent * all_ticks;
      const auto cpus = static_cast<double>(evidence_.run.world.hosts[host].facts.cpus);
      if (host_is_full && use.cpu_seconds > kOwnCpuShare * cpus * probe.seconds) return true;
    }
    return false;
  }

  [[nodiscard]] std::string advice_for(const Diagnosis& found) const {
    const std::string settings = listed(settings_to_raise(found.cause), "or");
    if (found.more_in_flight_helps == false) {
      if (found.cause == Cause::kOpenLatency) {
        return "More threads will not help: opens queue at the storage. "
               "Speed up its metadata, or use fewer and larger files.";
      }
      return fmt::format("More threads will not help. {} finds how many accelerators it can feed.",
                         feedbench_command("find-max"));
    }
    if (found.more_in_flight_helps == true) {
      const char* promise = threads_add_depth() ? "More threads will help, by keeping more in flight"
                                                : "More in flight will help";
      return fmt::format("{}: raise {}.", promise, settings);
    }
    if (!training_.explains) {
      return by_program(
          "Run again with --explain, which tries twice the requests in flight for a few seconds.",
          fmt::format("Run again with a higher {}: if AU rises, it is latency.", settings));
    }
    if (found.cause == Cause::kBandwidth)
      return fmt::format("It is close to its limit. {} finds how many accelerators it can feed.",
                         feedbench_command("find-max"));
    const char* figure = training_.is_flat_out ? "the ceiling" : "AU";
    return fmt::format("Run again with a higher {}: if {} rises, it is latency.", settings, figure);
  }

  /// The settings that put more data in flight with this format, loader and storage.
  [[nodiscard]] Strings settings_to_raise(Cause cause) const {
    Strings settings{key_for_more_requests()};
    if (cause != Cause::kReadLatency) return settings;
    if (const auto setting = setting_for_larger_reads()) settings.push_back(*setting);
    return settings;
  }

  /// Whether twice the reader threads would keep clearly more requests in flight.
  [[nodiscard]] bool threads_add_depth() const {
    const auto depth = static_cast<double>(training_.loader->most_in_flight(pass_));
    const auto deeper = static_cast<double>(evidence_.with_more_threads.loader->most_in_flight(pass_));
    return deeper >= kUsefulDepthGain * depth;
  }

  /// The key that limits the number of requests in flight.
  [[nodiscard]] const char* key_for_more_requests() const {
    if (threads_add_depth()) return "reader.read_threads";
    const uint64_t threads = training_.reader.read_threads;
    const bool has_work_for_more = pass_.steps > threads && pass_.files() > threads * pass_.ranks;
    return has_work_for_more ? "reader.prefetch_size" : "dataset.num_files_train";
  }

  /// The setting that would make each read request larger, if there is one and the files are large enough.
  [[nodiscard]] std::optional<std::string> setting_for_larger_reads() const {
    if (training_.traits.request_per_range) return std::nullopt;
    const double file_bytes =
        training_.stated(evidence_.run.dataset).record_length * static_cast<double>(pass_.samples_per_file());

    // Through the page cache, the kernel decides the size of the requests.
    if (training_.traits.mounted && !training_.storage.direct()) {
      const auto read_ahead_kib = evidence_.run.world.hosts.at(0).facts.data_mount.read_ahead_kib;
      if (read_ahead_kib && file_bytes > static_cast<double>(kFewReadAheadsPerFile * *read_ahead_kib * kKiB))
        return "the mount's read-ahead";
      return std::nullopt;
    }
    const bool is_streamed = training_.dataset.format().cost == Format::Cost::kStream;
    const auto transfer_bytes = static_cast<double>(training_.reader.transfer_size);
    if (is_streamed && file_bytes > kFewTransfersPerFile * transfer_bytes) return "reader.transfer_size";
    return std::nullopt;
  }

  const TrainingEvidence& evidence_;
  const Training& training_;
  ReadTotals run_totals_;  ///< Of the epochs, under full load.
  Pass pass_;              ///< Of one epoch.
  Phases probes_;          ///< None, the first alone if the second failed, or both.
};

}  // namespace

TrainingVerdict storage_verdict(const TrainingEvidence& evidence) {
  if (const auto verdict = short_silences_verdict(evidence.epochs)) return *verdict;
  return StorageJudge(evidence).judge();
}

}  // namespace feedbench

#include "storage_verdict.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "bench/disturbance.hpp"
#include "probe.hpp"
#include "queue_evidence.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

/// Twice the requests in flight help from this gain in the rate, and do not up to the other.
constexpr double kClearGain = 1.3;
constexpr double kNoGain = 1.1;
/// Opens are the cause when they take this share of the readers' time in storage.
constexpr double kMostlyOpens = 0.6;
/// Calls can queue behind each other from this mean number in flight.
constexpr double kOverlapping = 1.5;
/// Shares of the time in which a read is waiting: from which storage is never idle, and up to which it is
/// clearly idle in between.
constexpr double kAlwaysReading = 0.92;
constexpr double kOftenIdle = 0.65;
/// The second probe must keep this many times as much in flight as the first.
constexpr double kDeeper = 1.4;
/// The first probe's rate must lie between these multiples of the run's.
constexpr double kSlowestRepeat = 0.7;
constexpr double kFastestRepeat = 1.4;
/// Opens are what queues when less than this share of the added requests wait in reads.
constexpr double kFewInReads = 0.25;

enum class Cause : uint8_t { kBandwidth, kReadLatency, kOpenLatency, kUnsettled };

struct Diagnosis {
  Cause cause = Cause::kUnsettled;
  /// Whether storage would deliver more with twice the requests in flight.
  std::optional<bool> has_room;
  std::string evidence;
};

class StorageJudge {
 public:
  explicit StorageJudge(const TrainingEvidence& evidence)
      : evidence_(evidence),
        training_(evidence.training),
        level_(steady_level(evidence.epochs)),
        pass_(training_.pass(kTrain, evidence.run.world.ranks())),
        probes_(evidence.run.named(kProbePhase)) {}

  [[nodiscard]] Verdict judge() const {
    if (const auto stalled = from_stalls()) return *stalled;
    Diagnosis found = from_own_reads();
    if (probes_.size() == 2) found = from_probes(found);
    const std::string delivered =
        fmt::format("Under full load it delivered {}/s with {:.1f} requests in flight.",
                    format_bytes(level_.bytes_per_second()), level_.in_flight());
    Verdict verdict = named(found.cause);
    verdict.evidence = found.evidence.empty() ? delivered : delivered + " " + found.evidence;
    verdict.more_in_flight_helps = found.has_room;
    verdict.advice = advice(found);
    return verdict;
  }

 private:
  static Verdict named(Cause cause) {
    switch (cause) {
      case Cause::kBandwidth:
        return {.bottleneck = "storage", .cause = "bandwidth", .finding = "the storage's bandwidth."};
      case Cause::kReadLatency:
        return {
            .bottleneck = "storage", .cause = "read_latency", .finding = "the storage's latency in reads."};
      case Cause::kOpenLatency:
        return {.bottleneck = "storage",
                .cause = "open_latency",
                .finding = "the storage's latency in opening files."};
      case Cause::kUnsettled:
        break;
    }
    return {.bottleneck = "storage",
            .cause = "unsettled",
            .finding = "the storage; this run does not tell its bandwidth from its latency."};
  }

  static Cause latency_of(const Level& level) {
    return level.open_share() > 0.5 ? Cause::kOpenLatency : Cause::kReadLatency;
  }

  /// A few calls that hang would pass for the latency of all.
  [[nodiscard]] std::optional<Verdict> from_stalls() const {
    uint64_t count = 0;
    double seconds = 0;
    double paused_seconds = 0;
    for (const Phase* epoch : evidence_.epochs) {
      for (const Standstill& stall : stalls_of(*epoch)) {
        const auto overlaps_it = [&](const Standstill& pause) { return pause.overlaps(stall); };
        if (std::ranges::any_of(epoch->pauses, overlaps_it)) {
          paused_seconds += stall.seconds;
        } else {
          ++count;
          seconds += stall.seconds;
        }
      }
    }
    const double lost = idle_seconds(evidence_.epochs);
    const double all_seconds = seconds + paused_seconds;
    if (all_seconds == 0 || all_seconds < lost / 2) return std::nullopt;
    if (count == 0 || seconds < lost / 2) {
      return Verdict{
          .finding = "unclear: reads stood still, but so did the ranks.",
          .evidence = fmt::format("Stalls took {}, and those in which ranks were paused took {} of that.",
                                  format_duration(all_seconds), format_duration(paused_seconds)),
          .advice = "Find what stopped the ranks, such as a signal or a busy host, and run again."};
    }
    return Verdict{
        .bottleneck = "storage",
        .cause = "unsettled",
        .finding =
            fmt::format("the storage, which had {} too short to call an outage.", counted(count, "stall")),
        .evidence = fmt::format("In those it answered nothing for {}, and the accelerators lost {}.",
                                format_duration(seconds), format_duration(lost)),
        .advice = "Look for the stalls in the logs of the storage and the network, and run again."};
  }

  [[nodiscard]] Diagnosis from_own_reads() const {
    const Phases& epochs = evidence_.epochs;
    // An object's first bytes come with the answer to its open, so its first read tells nothing.
    const bool overlapping = level_.reads_in_flight() >= kOverlapping && !training_.traits.request_per_range;
    const auto first_reads = overlapping ? evidence_of_first_reads(epochs) : std::nullopt;
    const auto depth = evidence_of_depth(epochs);
    if (depth && first_reads && depth->queued != first_reads->queued) return {};
    const auto reads = depth ? depth : first_reads;

    if (reads && !reads->queued)
      return {.cause = latency_of(level_), .has_room = true, .evidence = reads->sentence};
    // Reads that queue only in bursts leave the storage idle in between.
    if (reads && level_.busy_share() >= kAlwaysReading && level_.open_share() < kMostlyOpens)
      return {.cause = Cause::kBandwidth, .has_room = false, .evidence = reads->sentence};
    if (level_.open_share() >= kMostlyOpens) return from_opens();
    return {};
  }

  [[nodiscard]] Diagnosis from_opens() const {
    // Where a read is waiting most of the time, reads may be using up the bandwidth behind the slow opens.
    if (level_.busy_share() > kOftenIdle && !training_.traits.request_per_range) return {};
    Diagnosis found{.cause = Cause::kOpenLatency,
                    .evidence = fmt::format("Opens took {:.0f}% of the readers' time in storage.",
                                            100 * level_.open_share())};
    const auto opens =
        level_.in_flight() >= kOverlapping ? evidence_of_opens(evidence_.epochs) : std::nullopt;
    if (!opens) return found;
    found.evidence += " " + opens->sentence;
    if (opens->queued || level_.busy_share() <= kOftenIdle) found.has_room = !opens->queued;
    return found;
  }

  [[nodiscard]] Diagnosis from_probes(Diagnosis own) const {
    const auto level_of = [](const Phase* probe) {
      return steady_level({probe}, probe->counter(kProbeSecondsCounter));
    };
    const Level same = level_of(probes_[0]);
    const Level deeper = level_of(probes_[1]);
    const std::string rates =
        fmt::format("Flat out it gave {}/s with {:.1f} in flight, and {}/s with {:.1f}.",
                    format_bytes(same.bytes_per_second()), same.in_flight(),
                    format_bytes(deeper.bytes_per_second()), deeper.in_flight());
    const auto inconclusive = [&](std::string_view why) {
      own.evidence = trim(fmt::format("{} {} {}", own.evidence, rates, why));
      return own;
    };
    if (same.work.bytes == 0 || deeper.in_flight() < kDeeper * same.in_flight())
      return inconclusive("Twice the threads kept too few more in flight to tell by.");
    if (std::ranges::any_of(probes_, [](const Phase* probe) { return !disturbances_of(*probe).empty(); }))
      return inconclusive("The probes met an outage or a pause.");
    // At equal depth the probe must repeat the run, or else a cache or another user has had a part in one.
    const double against_run = same.bytes_per_second() / level_.bytes_per_second();
    if (against_run < kSlowestRepeat ||
        against_run > kFastestRepeat * std::max(1.0, same.in_flight() / level_.in_flight()))
      return inconclusive("That is too unlike the run to tell by.");

    const double gain = deeper.bytes_per_second() / same.bytes_per_second();
    if (gain >= kClearGain) return {.cause = latency_of(same), .has_room = true, .evidence = rates};
    if (is_short_of_cpu(*probes_[1])) return inconclusive("The clients' CPUs held the second probe back.");
    // The added requests wait wherever the limit is.
    const double added_in_reads = deeper.reads_in_flight() - same.reads_in_flight();
    const bool opens_queue = added_in_reads < kFewInReads * (deeper.in_flight() - same.in_flight());
    Diagnosis found{.cause = opens_queue ? Cause::kOpenLatency : Cause::kBandwidth, .evidence = rates};
    const double gain_on_run = deeper.bytes_per_second() / level_.bytes_per_second();
    if (gain_on_run >= kClearGain) return {.cause = latency_of(level_), .evidence = rates};
    if (std::max(gain, gain_on_run) <= kNoGain) found.has_room = false;
    return found;
  }

  [[nodiscard]] bool is_short_of_cpu(const Phase& probe) const {
    for (size_t host = 0; host < probe.hosts.size(); ++host) {
      const HostUsage& usage = probe.hosts[host].usage;
      const bool host_is_full = usage.busy_ticks.value_or(0) * 10 > usage.all_ticks.value_or(0) * 9;
      const auto cpus = static_cast<double>(evidence_.run.world.hosts[host].facts.cpus);
      if (host_is_full && probe.hosts[host].cpu_seconds > 0.3 * cpus * probe.seconds) return true;
    }
    return false;
  }

  [[nodiscard]] bool threads_add_depth() const {
    return 2 * evidence_.with_more_threads.loader->most_in_flight(pass_) >=
           3 * training_.loader->most_in_flight(pass_);
  }

  /// The settings that put more in flight with this format, loader and storage.
  [[nodiscard]] Strings keys_that_act(Cause cause) const {
    Strings keys;
    if (threads_add_depth()) {
      keys.emplace_back("reader.read_threads");
    } else {
      keys.emplace_back(pass_.steps > training_.reader.read_threads &&
                                pass_.files > training_.reader.read_threads * pass_.ranks
                            ? "reader.prefetch_size"
                            : "dataset.num_files_train");
    }
    if (cause != Cause::kReadLatency || training_.traits.request_per_range) return keys;

    const double file_bytes =
        training_.stated(evidence_.run.dataset).record_length * static_cast<double>(pass_.samples_per_file);
    const auto transfer_size = static_cast<double>(training_.reader.transfer_size);
    if (training_.traits.mounted && !training_.storage.direct()) {
      // Through the page cache, the kernel decides the size of the requests.
      const auto read_ahead_kib = evidence_.run.world.hosts.at(0).facts.data_mount.read_ahead_kib;
      if (read_ahead_kib && file_bytes > static_cast<double>(4 * *read_ahead_kib * kKiB))
        keys.emplace_back("the mount's read-ahead");
    } else if (training_.dataset.format().cost == Format::Cost::kStream && file_bytes > 2 * transfer_size) {
      keys.emplace_back("reader.transfer_size");
    }
    return keys;
  }

  [[nodiscard]] std::string advice(const Diagnosis& found) const {
    const std::string keys = listed(keys_that_act(found.cause), "or");
    if (found.has_room == false) {
      return found.cause == Cause::kOpenLatency ? "More threads will not help: opens queue at the storage. "
                                                  "Speed up its metadata, or use fewer and larger files."
                                                : "More threads will not help. `feedbench find-max` finds "
                                                  "how many accelerators it can feed.";
    }
    if (found.has_room == true) {
      const char* what = threads_add_depth() ? "More threads will help, by keeping more in flight"
                                             : "More in flight will help";
      return fmt::format("{}: raise {}.", what, keys);
    }
    if (!training_.explains)
      return "Run again with --explain, which tries twice the requests in flight for a few seconds.";
    if (found.cause == Cause::kBandwidth)
      return "It is close to its limit. `feedbench find-max` finds how many accelerators it can feed.";
    return fmt::format("Run again with a higher {}: if AU rises, it is latency.", keys);
  }

  const TrainingEvidence& evidence_;
  const Training& training_;
  Level level_;
  Pass pass_;
  Phases probes_;
};

}  // namespace

Verdict storage_verdict(const TrainingEvidence& evidence) { return StorageJudge(evidence).judge(); }

}  // namespace feedbench

#include "verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace feedbench {
namespace {

/// A host whose accelerators wait, and whose bytes take, this many times as long as on the median other host.
constexpr double kStragglerWait = 3;
constexpr double kStragglerService = 1.5;
/// Reads that take this many times as long under load as without have queued for something.
constexpr double kQueued = 3;
constexpr double kFullLink = 0.85;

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
        opens_(total_of(evidence.epochs, Operation::kOpen)),
        reads_(total_of(evidence.epochs, Operation::kRead)),
        seconds_(total_seconds(evidence.epochs)) {
    for (size_t host = 0; host < run_.world.hosts.size(); ++host) {
      hosts_.push_back(total_use(evidence.epochs, host));
      all_.add_sums(hosts_.back());
    }
  }

  [[nodiscard]] Verdict judge() const {
    if (run_.error || evidence_.epochs.empty()) return unclear("the run did not train to its end.", "", "");
    const std::string au =
        fmt::format("AU was {:.1f}% against a target of {:g}%.", train_.au_spread.mean, evidence_.au_target);
    if (train_.meets_target && evidence_.too_short)
      return unclear("the epochs are too short to tell.", au,
                     "Use the dataset size that `feedbench datasize` gives.");
    if (train_.meets_target)
      return {"none", "",
              "",     "none: the accelerators were kept fed.",
              au,     "`feedbench find-max` finds how many more this storage can feed."};
    const double lost = (1 - (train_.whole_au / 100)) * seconds_;
    if (all_.batch_wait_seconds < 0.5 * lost) return without_waits();
    if (const auto host = straggler()) return slow_host(*host);
    for (size_t host = 0; host < hosts_.size(); ++host) {
      if (const auto link = full_link(host))
        return {"client_network",
                "",
                name(host),
                "the network link of " + name(host) + ".",
                *link,
                "Add client hosts or links."};
    }
    const double preprocessing = evidence_.preprocess_seconds;
    if (preprocessing > std::max(all_.storage_seconds, all_.cpu_seconds + all_.cpu_wait_seconds)) {
      return unclear("neither storage nor the client, but the workload's own preprocessing time.",
                     fmt::format("Readers slept {} for it, and spent {} in storage.",
                                 format_duration(preprocessing), format_duration(all_.storage_seconds)),
                     "Raise reader.read_threads.");
    }
    if (is_cpu_bound(all_))
      return {"client_cpu",
              "",
              "",
              "the clients' CPUs, not the storage.",
              cpu_evidence(all_),
              "Use more client hosts or cores, and stop other work on them."};
    return storage();
  }

 private:
  [[nodiscard]] const std::string& name(size_t host) const { return run_.world.hosts[host].facts.hostname; }

  static Verdict unclear(const std::string& finding, const std::string& evidence, const std::string& advice) {
    return {"unclear", "", "", "unclear: " + finding, evidence, advice};
  }

  static std::string cpu_evidence(const HostUse& use) {
    return fmt::format("Readers ran for {} and waited {} for a CPU, beside {} in calls to storage.",
                       format_duration(use.cpu_seconds), format_duration(use.cpu_wait_seconds),
                       format_duration(use.storage_seconds));
  }

  [[nodiscard]] Verdict without_waits() const {
    return unclear(
        "the time was not lost waiting for data.",
        fmt::format("All accelerators together waited {} for batches, in {}.",
                    format_duration(all_.batch_wait_seconds), format_duration(seconds_)),
        "Look at compute times that differ between ranks, busy CPUs, and the network between the hosts.");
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
    return {
        "straggler",
        "",
        name(host),
        fmt::format("one host, {}, held back the others.", name(host)),
        fmt::format("Its accelerators waited {} for data, against {} elsewhere, and its reads took {:.1f} "
                    "times as long.",
                    format_duration(wait_of(host)), format_duration(median_without(host, &Judge::wait_of)),
                    service_of(host) / median_without(host, &Judge::service_of)),
        fmt::format("Check its {}, or run without it.", part)};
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

  [[nodiscard]] Verdict storage() const {
    const double in_opens = opens_.latency.total();
    const double in_reads = reads_.latency.total();
    if (in_opens > in_reads) {
      return {"storage",
              "open_latency",
              "",
              "the storage's latency in opening files.",
              fmt::format("Opens took {:.0f}% of the readers' time in storage, {} at the median.",
                          100 * in_opens / (in_opens + in_reads),
                          format_duration(opens_.latency.percentile(0.5))),
              "Raise reader.read_threads to overlap more of them, or speed up the storage's metadata."};
    }
    std::vector<double> firsts;
    firsts.reserve(evidence_.epochs.size());
    for (const Phase* epoch : evidence_.epochs) firsts.push_back(epoch->io[Operation::kRead].first_seconds);
    const double unloaded = std::max(median(firsts), 1e-6);
    const double loaded = in_reads / static_cast<double>(reads_.latency.count());
    const double in_flight = in_reads / seconds_;
    const std::string evidence =
        fmt::format("It delivered {}/s. With {:.1f} in flight a read took {}; an epoch's first took {}.",
                    format_bytes(static_cast<double>(reads_.bytes) / seconds_), in_flight,
                    format_duration(loaded), format_duration(unloaded));
    if (loaded > kQueued * unloaded && in_flight >= 2) {
      return {"storage",
              "bandwidth",
              "",
              "the storage's bandwidth.",
              evidence,
              "More threads will not help. `feedbench find-max` finds how many accelerators it can feed."};
    }
    if (in_flight >= 2 * std::max(loaded / unloaded, 0.9)) {
      return {"storage",
              "read_latency",
              "",
              "the storage's latency in reads.",
              evidence,
              "Raise reader.read_threads, reader.transfer_size or the read-ahead, to have more in flight."};
    }
    return {"storage", "unsettled",
            "",        "the storage's reads; too few were in flight to tell bandwidth from latency.",
            evidence,  "Run again with more reader.read_threads: if AU rises, it is latency."};
  }

  const TrainingEvidence& evidence_;
  const Run& run_;
  const StepMetrics& train_;
  OperationStats opens_;
  OperationStats reads_;
  double seconds_;
  std::vector<HostUse> hosts_;
  HostUse all_;
};

}  // namespace

Verdict verdict_of(const TrainingEvidence& evidence) { return Judge(evidence).judge(); }

}  // namespace feedbench

#include "client_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

/// A host is a straggler when, against the median of the other hosts, its accelerators wait this many times
/// as long for data, and its readers take this many times as long for each byte. The second test shows that
/// the host is slow, and did not merely get the largest files.
constexpr double kStragglerWaitFactor = 3;
constexpr double kStragglerReadFactor = 1.5;

/// A link is full from this share of its nominal speed, which protocol overhead keeps it from reaching.
constexpr double kFullLinkShare = 0.85;
/// A host that has received more than this share of a link's speed cannot have been limited by that link.
constexpr double kMostLinkShare = 1.02;
constexpr double kMegabitsPerByte = 8e-6;

/// Readers lack CPU time when they run, or wait for a CPU, for more than this share of their time in calls to
/// storage. The time in those calls includes most of the CPU time, so the storage then had the smaller part.
constexpr double kCpuBoundShare = 0.5;

/// The seconds for which readers ran or waited for a CPU.
double cpu_demand_seconds(const HostUse& use) { return use.cpu_seconds + use.cpu_wait_seconds; }

bool is_cpu_bound(const HostUse& use) {
  return cpu_demand_seconds(use) > kCpuBoundShare * use.storage_seconds;
}

/// The median of all values but the one at `left_out`; the lower one of two, and 0 of none.
double median_without(std::vector<double> values, size_t left_out) {
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(left_out));
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

/// Compares the hosts with each other, and with what their links and CPUs can do. A host is given by its
/// index in the job.
class ClientJudge {
 public:
  explicit ClientJudge(const TrainingEvidence& evidence)
      : evidence_(evidence), run_(evidence.run), epoch_seconds_(total_seconds(evidence.epochs)) {
    for (size_t host = 0; host < run_.world.hosts.size(); ++host) {
      const HostUse use = total_use(evidence.epochs, host);
      const auto ranks = static_cast<double>(run_.world.hosts[host].ranks.size());
      const double reader_seconds = std::max(use.storage_seconds, cpu_demand_seconds(use));
      const double bytes = std::max(static_cast<double>(use.bytes_read), 1.0);
      use_.push_back(use);
      wait_seconds_.push_back(use.batch_wait_seconds / ranks);
      seconds_per_gib_.push_back(reader_seconds * kGiB / bytes);
    }
  }

  [[nodiscard]] std::optional<TrainingVerdict> judge() const {
    if (const auto host = find_straggler()) return straggler_verdict(*host);
    for (size_t host = 0; host < use_.size(); ++host) {
      if (const auto link = full_link_evidence(host)) {
        return TrainingVerdict{.bottleneck = Bottleneck::kClientNetwork,
                               .host = hostname(host),
                               .finding = "the network link of " + hostname(host) + ".",
                               .evidence = *link,
                               .advice = "Add client hosts or links."};
      }
    }
    const HostUse all = use_of_all_hosts(evidence_);
    const double preprocessing = evidence_.preprocess_seconds;
    if (preprocessing > std::max(all.storage_seconds, cpu_demand_seconds(all))) {
      return unclear_verdict(
          "neither storage nor the client, but the workload's own preprocessing time.",
          fmt::format("Readers slept {} for it, and spent {} in storage.", format_duration(preprocessing),
                      format_duration(all.storage_seconds)),
          "Raise reader.read_threads.");
    }
    if (is_cpu_bound(all)) {
      return TrainingVerdict{.bottleneck = Bottleneck::kClientCpu,
                             .finding = "the clients' CPUs, not the storage.",
                             .evidence = fmt::format(
                                 "Readers ran for {} and waited {} for a CPU, beside {} in calls to storage.",
                                 format_duration(all.cpu_seconds), format_duration(all.cpu_wait_seconds),
                                 format_duration(all.storage_seconds)),
                             .advice = "Use more client hosts or cores, and stop other work on them."};
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] const std::string& hostname(size_t host) const {
    return run_.world.hosts[host].facts.hostname;
  }

  /// The host whose accelerators waited longest, if it stands out from the others.
  [[nodiscard]] std::optional<size_t> find_straggler() const {
    if (use_.size() < 2) return std::nullopt;
    const auto worst = static_cast<size_t>(std::ranges::max_element(wait_seconds_) - wait_seconds_.begin());
    const bool waits_longer =
        wait_seconds_[worst] > kStragglerWaitFactor * median_without(wait_seconds_, worst);
    const bool reads_slower =
        seconds_per_gib_[worst] > kStragglerReadFactor * median_without(seconds_per_gib_, worst);
    if (waits_longer && reads_slower) return worst;
    return std::nullopt;
  }

  [[nodiscard]] TrainingVerdict straggler_verdict(size_t host) const {
    const double usual_wait_seconds = median_without(wait_seconds_, host);
    const double slowdown = seconds_per_gib_[host] / median_without(seconds_per_gib_, host);
    return {.bottleneck = Bottleneck::kStraggler,
            .host = hostname(host),
            .finding = fmt::format("one host, {}, held back the others.", hostname(host)),
            .evidence = fmt::format("Its accelerators waited {} for data, against {} elsewhere, and its "
                                    "reads took {:.1f} times as long.",
                                    format_duration(wait_seconds_[host]), format_duration(usual_wait_seconds),
                                    slowdown),
            .advice = fmt::format("Check its {}, or run without it.", part_to_check(host))};
  }

  /// The likeliest reason why a host is slow. Completes "Check its ".
  [[nodiscard]] const char* part_to_check(size_t host) const {
    if (full_link_evidence(host)) return "network link, which is full";
    if (is_cpu_bound(use_[host])) return "CPUs, which its readers lack";
    return "mount, link and path to the storage";
  }

  /// A sentence, if a host has received at about the speed of all its links together or of one of them. Which
  /// links carry the storage's traffic is not known.
  [[nodiscard]] std::optional<std::string> full_link_evidence(size_t host) const {
    const HostFacts& facts = run_.world.hosts[host].facts;
    if (facts.data_mount.is_local() || run_.traits.simulated) return std::nullopt;
    const auto received_bytes = static_cast<double>(use_[host].usage.network_bytes.value_or(0));
    const double received_megabits = received_bytes * kMegabitsPerByte / epoch_seconds_;

    double all_links_megabits = 0;
    for (const Link& link : facts.links) all_links_megabits += link.megabits.value_or(0);
    std::vector<double> speeds{all_links_megabits};
    for (const Link& link : facts.links) speeds.push_back(link.megabits.value_or(0));

    for (const double speed : speeds) {
      if (received_megabits > kFullLinkShare * speed && received_megabits < kMostLinkShare * speed)
        return fmt::format("It received {:.0f} of {:.0f} Mbit/s.", received_megabits, speed);
    }
    return std::nullopt;
  }

  const TrainingEvidence& evidence_;
  const Run& run_;
  double epoch_seconds_;                 ///< Of all epochs together.
  std::vector<HostUse> use_;             ///< By host, over all epochs.
  std::vector<double> wait_seconds_;     ///< By host: how long its mean accelerator waited for batches.
  std::vector<double> seconds_per_gib_;  ///< By host: the time that its readers spent on each GiB.
};

}  // namespace

std::optional<TrainingVerdict> client_verdict(const TrainingEvidence& evidence) {
  return ClientJudge(evidence).judge();
}

HostUse use_of_all_hosts(const TrainingEvidence& evidence) {
  HostUse all;
  for (size_t host = 0; host < evidence.run.world.hosts.size(); ++host)
    all.add_sums(total_use(evidence.epochs, host));
  return all;
}

}  // namespace feedbench

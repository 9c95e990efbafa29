#include "flat_out_limit.hpp"

#include <algorithm>

#include "report/limits.hpp"

namespace feedbench {
namespace {

/// A file system's own daemon counts too, which a verdict takes for the storage.
constexpr double kBusyCpuPercentage = 85;
/// Of all of a host's CPU time. Ranks that use less have their CPUs when they need them, however busy the
/// host is.
constexpr double kLeastOwnCpuShare = 0.15;
/// The shares of a link's speed between which a rate is taken to fill it.
constexpr double kLeastOfFullLink = 0.85;
constexpr double kMostOfFullLink = 1.02;

/// Whether so many bytes a second fill the host's fastest link, or all of them.
bool fills_links(const HostSummary& host, double bytes_per_second) {
  const bool has_read_over_network = 2 * host.use.usage.network_bytes.value_or(0) > host.use.bytes_read;
  if (!has_read_over_network) return false;
  double fastest = 0;
  double all = 0;
  for (const Link& link : host.links) {
    const double speed = static_cast<double>(link.megabits.value_or(0)) * 1e6 / 8;
    fastest = std::max(fastest, speed);
    all += speed;
  }
  const auto fills = [&](double speed) {
    return bytes_per_second >= kLeastOfFullLink * speed && bytes_per_second <= kMostOfFullLink * speed;
  };
  return fills(fastest) || fills(all);
}

/// In MiB/s. A link carries its whole speed in each direction.
double rate_of_fuller_direction(const Summary& summary, const Rate& rate) {
  if (rate.traffic != Rate::Traffic::kReadsAndWrites) return rate.mib_per_second;
  return std::max(summary.storage[Operation::kRead].mib_per_second,
                  summary.storage[Operation::kWrite].mib_per_second);
}

bool is_short_of_cpus(const Summary& summary, const Rate& rate, size_t index) {
  const bool is_saving = rate.traffic == Rate::Traffic::kSaves;
  const HostSummary& host = (is_saving ? summary.hosts_in_saves : summary.hosts).at(index);
  const OperationSummary& transfers = summary.storage[is_saving ? Operation::kWrite : Operation::kRead];
  const double seconds = static_cast<double>(transfers.bytes) / (transfers.mib_per_second * kMiB);
  const double cpu_seconds = seconds * static_cast<double>(summary.machines.cpus.at(index));
  return host.cpu_busy_percentage >= kBusyCpuPercentage &&
         host.use.cpu_seconds >= kLeastOwnCpuShare * cpu_seconds;
}

}  // namespace

Verdict limit_of_flat_out_run(const Summary& summary, const Rate& rate) {
  const double rate_of_a_host =
      rate_of_fuller_direction(summary, rate) * kMiB / static_cast<double>(summary.host_count);
  for (size_t host = 0; host < summary.hosts.size(); ++host) {
    if (fills_links(summary.hosts[host], rate_of_a_host)) return {.bottleneck = "client_network"};
    if (is_short_of_cpus(summary, rate, host)) return {.bottleneck = "client_cpu"};
  }
  if (owner_of_limit(summary.verdict.bottleneck) != LimitOwner::kOther) return summary.verdict;
  return {.bottleneck = "storage",
          .cause = summary.folders.front().mount.is_local() ? "" : "storage_or_network"};
}

}  // namespace feedbench

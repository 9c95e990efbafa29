#include "bench/containers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace feedbench {
namespace {

/// Throttling draws a warning from this share of the measured time.
constexpr double kNoticeableThrottling = 0.01;

std::string format_cpus(double cpus) { return fmt::format("{:.3g} CPU{}", cpus, cpus == 1 ? "" : "s"); }

/// Names the first of some hosts, and counts the others.
std::string first_and_others(const Strings& hostnames) {
  if (hostnames.size() <= 2) return listed(hostnames, "and");
  return fmt::format("{} and {} other hosts", hostnames.front(), hostnames.size() - 1);
}

}  // namespace

std::string describe(const CgroupLimits& limits) {
  Strings parts;
  if (limits.memory_bytes)
    parts.push_back(format_bytes(static_cast<double>(*limits.memory_bytes)) + " of memory");
  if (limits.cpu_quota) parts.push_back(format_cpus(*limits.cpu_quota));
  return listed(parts, "and");
}

Strings describe_containers(const Joined& world) {
  std::map<std::string, Strings> hosts_by_limits;
  std::set<std::string> machines;
  for (const HostRanks& host : world.hosts) {
    const HostFacts& facts = host.facts;
    machines.insert(facts.boot_id.empty() ? facts.hostname : facts.boot_id);
    const std::string limits = describe(facts.limits);
    if (limits.empty()) continue;
    const std::string on_machine =
        fmt::format("{}, on a machine with {} and {}", limits,
                    format_bytes(static_cast<double>(facts.memory_bytes)), counted(facts.cpus, "CPU"));
    hosts_by_limits[on_machine].push_back(facts.hostname);
  }
  Strings lines;
  for (const auto& [limits, hostnames] : hosts_by_limits)
    lines.push_back(fmt::format("Limits: {} may use {}", first_and_others(hostnames), limits));
  if (machines.size() < world.hosts.size()) {
    lines.push_back(fmt::format("note: the {} hosts run on {}, and a machine's memory counts once",
                                world.hosts.size(), counted(machines.size(), "machine")));
  }
  return lines;
}

Strings warnings_of_cpu_quotas(const Joined& world, double busy_cpus) {
  Strings hostnames;
  std::string first_shortfall;
  for (const HostRanks& host : world.hosts) {
    const std::optional<double>& quota = host.facts.limits.cpu_quota;
    // Below one CPU, a quota can stop even a single thread in the middle of a read.
    const double wanted = std::max(1.0, busy_cpus * static_cast<double>(host.ranks.size()));
    const double usable = std::min(wanted, static_cast<double>(host.facts.cpus));
    if (!quota || *quota >= usable) continue;
    hostnames.push_back(host.facts.hostname);
    if (!first_shortfall.empty()) continue;
    first_shortfall = fmt::format("{} for {}, where at least {} would be used", format_cpus(*quota),
                                  counted(host.ranks.size(), "rank"), format_cpus(usable));
  }
  if (hostnames.empty()) return {};
  return {fmt::format("the CPU quota of {} is too low for this job: {}. {}", first_and_others(hostnames),
                      first_shortfall, kRaiseCpuQuota)};
}

std::optional<double> throttled_seconds(const Run& run, const Phases& phases, size_t host) {
  constexpr double kSecondsPerMicrosecond = 1e-6;
  const auto cpus = static_cast<double>(std::max<uint64_t>(run.world.hosts.at(host).facts.cpus, 1));
  std::optional<double> total;
  for (const Phase* phase : phases) {
    const HostUsage& usage = phase->hosts.at(host).usage;
    if (!usage.throttled_microseconds) continue;
    const double over_cpus = kSecondsPerMicrosecond * static_cast<double>(*usage.throttled_microseconds);
    const double periods =
        kSecondsPerMicrosecond * static_cast<double>(usage.quota_spent_microseconds.value_or(0));
    // Many CPUs can stand still at once, but only in periods whose quota ran out. For a quota that is out of
    // sight those are not known, which leaves the least that the sum can mean.
    const double seconds = std::max(std::min(over_cpus, periods), over_cpus / cpus);
    total = total.value_or(0) + std::min(seconds, phase->seconds);
  }
  return total;
}

Throttling worst_throttling(const Run& run, const Phases& phases) {
  Throttling worst;
  for (size_t host = 0; host < run.world.hosts.size(); ++host) {
    const double seconds = throttled_seconds(run, phases, host).value_or(0);
    if (seconds > worst.seconds) worst = {.host = host, .seconds = seconds};
  }
  return worst;
}

std::string name_cpu_quota(const Run& run, size_t host) {
  const HostFacts& facts = run.world.hosts.at(host).facts;
  const std::optional<double>& quota = facts.limits.cpu_quota;
  return fmt::format("the CPU quota of {} ({})", facts.hostname,
                     quota ? format_cpus(*quota) : "set outside its container");
}

Strings warnings_of_throttling(const Run& run, const Phases& phases) {
  const Throttling worst = worst_throttling(run, phases);
  if (worst.seconds <= kNoticeableThrottling * total_seconds(phases)) return {};
  return {fmt::format(
      "{} throttled its ranks for about {}, which lowers the figures and lengthens the latencies. {}",
      name_cpu_quota(run, worst.host), format_duration(worst.seconds), kRaiseCpuQuota)};
}

}  // namespace feedbench

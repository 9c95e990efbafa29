#include "machines.hpp"

#include <set>

#include "bench/containers.hpp"

namespace feedbench {
namespace {

/// In old summaries of several hosts only the sum over the hosts is right, and those have no boot ids.
template <typename Amount>
Amount sum_once_a_machine(const std::vector<Amount>& by_host, const std::vector<HostSummary>& hosts) {
  std::set<std::string> counted_boot_ids;
  Amount sum = 0;
  for (size_t host = 0; host < by_host.size(); ++host) {
    const std::string boot_id = host < hosts.size() ? hosts[host].boot_id : "";
    if (boot_id.empty() || !counted_boot_ids.contains(boot_id)) sum += by_host[host];
    counted_boot_ids.insert(boot_id);
  }
  return sum;
}

}  // namespace

MachineTotals total_of_machines(const Summary& summary) {
  return {.cpus = sum_once_a_machine(summary.machines.cpus, summary.hosts),
          .memory_gib = sum_once_a_machine(summary.machines.memory_gib, summary.hosts)};
}

std::string describe_limits(const HostSummary& host) {
  if (host.boot_id.empty()) return "unknown";
  const std::string limits = describe(host.limits);
  return limits.empty() ? "none" : limits;
}

}  // namespace feedbench

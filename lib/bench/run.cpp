#include "bench/run.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace feedbench {

const HostRanks& Joined::host_of(int rank) const {
  for (const HostRanks& host : hosts) {
    if (std::ranges::binary_search(host.ranks, rank)) return host;
  }
  throw failure(fmt::format("rank {} is on no known host", rank));
}

Phases Run::named(std::string_view name) const { return named_any({std::string(name)}); }

Phases Run::named_any(const Strings& names) const {
  Phases found;
  for (const Phase& phase : phases) {
    if (has(names, phase.name)) found.push_back(&phase);
  }
  return found;
}

std::optional<bool> served_from_cache(const BackendTraits& traits, const Mount& mount, const HostUse& use) {
  constexpr double kLeastArrived = 0.9;
  if (traits.simulated) return std::nullopt;
  if (traits.request_per_range || use.bytes_read == 0) return false;
  // The host's counters say nothing of storage that it has not mounted.
  if (!traits.mounted) return std::nullopt;
  if (has({"tmpfs", "ramfs"}, mount.type)) return true;
  // The larger counts, not the sum: a network block device shows the same bytes in both. A local file system
  // gets nothing over the network that its device does not show.
  const auto network = mount.is_local() ? 0 : use.usage.network_bytes;
  const uint64_t arrived = std::max(network.value_or(0), use.usage.block_bytes.value_or(0));
  if (static_cast<double>(arrived) >= kLeastArrived * static_cast<double>(use.bytes_read)) return false;
  return network && use.usage.block_bytes ? std::optional(true) : std::nullopt;
}

std::optional<bool> served_from_cache(const BackendTraits& traits, const Joined& world, const Phase& phase) {
  std::optional<bool> any = false;
  for (size_t host = 0; host < phase.hosts.size(); ++host) {
    const auto cached = served_from_cache(traits, world.hosts.at(host).facts.data_mount, phase.hosts[host]);
    if (cached == true) return true;
    if (!cached) any.reset();
  }
  return any;
}

}  // namespace feedbench

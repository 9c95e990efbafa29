#include "bench/caching.hpp"

#include <algorithm>
#include <map>

#include "bench/listed_mounts.hpp"

namespace feedbench {
namespace {

/// Storage has served the reads if a host's counters show at least this share of the bytes that were read.
constexpr double kLeastShareFromStorage = 0.9;

bool is_in_memory(const Mount& mount) { return has({"tmpfs", "ramfs"}, mount.type); }

/// Another process or machine serves these file systems, by ways of its own. Whatever the host's counters
/// show may be anybody's traffic.
bool is_served_by_proxy(const Mount& mount) {
  return mount.type.starts_with("fuse") || has({"virtiofs", "9p"}, mount.type);
}

/// Whether the file system is known to use the kernel's network stack, RDMA or block devices, all of which
/// the host counts. Another may drive a network card itself.
bool uses_counted_paths(const Mount& mount) {
  if (mount.is_local()) {
    // With DAX, reads go straight to persistent memory, past the block layer.
    const bool uses_dax = has(split(mount.options, ","), "dax") || contains(mount.options, "dax=always");
    return !uses_dax;
  }
  return has({"nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "gfs2", "ocfs2"},
             mount.type);
}

/// Whether the file system may read from the host's own block devices, and not only from servers.
bool may_use_disks(const Mount& mount) {
  return mount.is_local() || has({"gpfs", "gfs2", "ocfs2"}, mount.type);
}

/// A local device on one machine, by the machine's boot id and the device's number. Containers on that
/// machine all see its counters.
using MachineDevice = std::pair<std::string, std::string>;

MachineDevice data_device_of(const HostFacts& host) { return {host.boot_id, host.data_mount.device}; }

/// The bytes that storage itself must have served.
uint64_t unshared_bytes_of(const HostUse& use) {
  return use.bytes_read - std::min(use.shared_bytes, use.bytes_read);
}

/// `device_bytes` is what all hosts of this one's machine have read from its data device.
std::optional<bool> host_served_from_cache(const Run& run, size_t host, HostUse use, uint64_t device_bytes) {
  const HostFacts& facts = run.world.hosts.at(host).facts;
  const std::vector<Mount> mounts = mounts_used_by(run.world, host);
  const auto in_memory = std::ranges::find_if(mounts, is_in_memory);
  if (in_memory != mounts.end()) return served_from_cache(run, *in_memory, use);
  // The counters are the whole host's, and what they must show differs between types of file system.
  const Mount& mount = mounts.front();
  const auto is_like_first = [&](const Mount& other) { return other.type == mount.type; };
  if (!std::ranges::all_of(mounts, is_like_first)) return std::nullopt;

  use.bytes_read = unshared_bytes_of(use);
  if (mount.is_local() && use.bytes_read > 0 && !facts.boot_id.empty()) use.bytes_read = device_bytes;
  const std::optional<bool> cached = served_from_cache(run, mount, use);
  // A container's volume is mounted by its machine, and its traffic passes the container's interfaces by.
  if (cached == true && !mount.is_local() && facts.has_own_network) return std::nullopt;
  return cached;
}

}  // namespace

std::optional<bool> served_from_cache(const Run& run, const Mount& mount, const HostUse& use) {
  if (run.traits.simulated) return std::nullopt;
  // A back end that makes a request for each read has no cache on the client.
  if (run.traits.request_per_range || use.bytes_read == 0) return false;
  // The host's counters say nothing of storage that it has not mounted.
  if (!run.traits.mounted || is_served_by_proxy(mount)) return std::nullopt;
  if (is_in_memory(mount)) return true;

  // A local file system gets nothing over the network that its device does not show.
  const std::optional<uint64_t> network_bytes = mount.is_local() ? 0 : use.usage.network_bytes;
  const std::optional<uint64_t> block_bytes = use.usage.block_bytes;
  // The larger counts, and not the sum, since a network block device shows the same bytes in both.
  const uint64_t counted_bytes = std::max(network_bytes.value_or(0), block_bytes.value_or(0));
  const auto enough_bytes =
      static_cast<uint64_t>(kLeastShareFromStorage * static_cast<double>(use.bytes_read));
  if (counted_bytes >= enough_bytes) return false;

  // Bytes are missing from the counters. That shows a cache only if they cannot have come another way.
  // Direct reads bypass the page cache, so they have.
  if (run.direct || !uses_counted_paths(mount) || !network_bytes) return std::nullopt;
  if (may_use_disks(mount) && !block_bytes) return std::nullopt;
  const bool server_may_be_here = !mount.is_local() && use.usage.loopback_bytes.value_or(0) >= enough_bytes;
  if (server_may_be_here) return std::nullopt;
  return true;
}

std::vector<std::optional<bool>> hosts_served_from_cache(const Run& run, const Phases& phases) {
  const std::vector<HostRanks>& hosts = run.world.hosts;
  std::map<MachineDevice, uint64_t> device_bytes;
  for (size_t host = 0; host < hosts.size(); ++host)
    device_bytes[data_device_of(hosts[host].facts)] += unshared_bytes_of(total_use(phases, host));
  std::vector<std::optional<bool>> by_host;
  for (size_t host = 0; host < hosts.size(); ++host) {
    const uint64_t bytes = device_bytes.at(data_device_of(hosts[host].facts));
    by_host.push_back(host_served_from_cache(run, host, total_use(phases, host), bytes));
  }
  return by_host;
}

std::optional<bool> served_from_cache(const Run& run, const Phase& phase) {
  bool is_any_unknown = false;
  for (const std::optional<bool> cached : hosts_served_from_cache(run, Phases{&phase})) {
    if (cached == true) return true;
    if (!cached.has_value()) is_any_unknown = true;
  }
  if (is_any_unknown) return std::nullopt;
  return false;
}

}  // namespace feedbench

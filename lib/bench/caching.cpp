#include "bench/caching.hpp"

#include <algorithm>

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

/// What other containers on a host's machine have read from the same device, whose counters they all share.
uint64_t bytes_read_by_neighbours(const Run& run, const Phases& phases, size_t host) {
  const HostFacts& own = run.world.hosts.at(host).facts;
  uint64_t bytes = 0;
  for (size_t index = 0; index < run.world.hosts.size(); ++index) {
    const HostFacts& other = run.world.hosts[index].facts;
    const bool is_neighbour = index != host && !own.boot_id.empty() && other.boot_id == own.boot_id;
    if (is_neighbour && other.data_mount.device == own.data_mount.device)
      bytes += total_use(phases, index).bytes_read;
  }
  return bytes;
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

std::optional<bool> served_from_cache(const Run& run, const Phases& phases, size_t host) {
  const std::vector<Mount> mounts = mounts_used_by(run.world, host);
  HostUse use = total_use(phases, host);
  const auto in_memory = std::ranges::find_if(mounts, is_in_memory);
  if (in_memory != mounts.end()) return served_from_cache(run, *in_memory, use);
  // The counters are the whole host's, and what they must show differs between types of file system.
  const Mount& mount = mounts.front();
  const auto is_like_first = [&](const Mount& other) { return other.type == mount.type; };
  if (!std::ranges::all_of(mounts, is_like_first)) return std::nullopt;

  if (mount.is_local() && use.bytes_read > 0) use.bytes_read += bytes_read_by_neighbours(run, phases, host);
  const std::optional<bool> cached = served_from_cache(run, mount, use);
  // A container's volume is mounted by its machine, and its traffic passes the container's interfaces by.
  if (cached == true && !mount.is_local() && run.world.hosts.at(host).facts.has_own_network)
    return std::nullopt;
  return cached;
}

std::optional<bool> served_from_cache(const Run& run, const Phase& phase) {
  bool is_any_unknown = false;
  for (size_t host = 0; host < phase.hosts.size(); ++host) {
    const std::optional<bool> cached = served_from_cache(run, Phases{&phase}, host);
    if (cached == true) return true;
    if (!cached.has_value()) is_any_unknown = true;
  }
  if (is_any_unknown) return std::nullopt;
  return false;
}

}  // namespace feedbench

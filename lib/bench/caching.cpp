#include "bench/caching.hpp"

#include <algorithm>

namespace feedbench {
namespace {

/// Another process or machine serves these, by ways of its own. Whatever the counters show may be anybody's.
bool is_served_by_proxy(const Mount& mount) {
  return mount.type.starts_with("fuse") || has({"virtiofs", "9p"}, mount.type);
}

/// These use the kernel's network stack, RDMA or block devices. Others may drive a network card themselves.
bool uses_counted_paths(const Mount& mount) {
  if (mount.is_local())
    return !has(split(mount.options, ","), "dax") && !contains(mount.options, "dax=always");
  return has({"nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "gfs2", "ocfs2"},
             mount.type);
}

}  // namespace

std::optional<bool> served_from_cache(const Run& run, const Mount& mount, const HostUse& use) {
  if (run.traits.simulated) return std::nullopt;
  if (run.traits.request_per_range || use.bytes_read == 0) return false;
  // The host's counters say nothing of storage that it has not mounted.
  if (!run.traits.mounted || is_served_by_proxy(mount)) return std::nullopt;
  if (has({"tmpfs", "ramfs"}, mount.type)) return true;

  // The larger counts, not the sum: a network block device shows the same bytes in both. A local file system
  // gets nothing over the network that its device does not show.
  const auto network = mount.is_local() ? 0 : use.usage.network_bytes;
  const auto enough = static_cast<uint64_t>(0.9 * static_cast<double>(use.bytes_read));
  if (std::max(network.value_or(0), use.usage.block_bytes.value_or(0)) >= enough) return false;

  // Direct reads pass the page cache, so they have come by a way that is not counted.
  if (run.direct || !uses_counted_paths(mount) || !network || !use.usage.block_bytes) return std::nullopt;
  // The server may run on this host.
  if (!mount.is_local() && use.usage.loopback_bytes.value_or(0) >= enough) return std::nullopt;
  return true;
}

std::optional<bool> served_from_cache(const Run& run, const Phase& phase) {
  std::optional<bool> any = false;
  for (size_t host = 0; host < phase.hosts.size(); ++host) {
    const auto cached = served_from_cache(run, run.world.hosts.at(host).facts.data_mount, phase.hosts[host]);
    if (cached == true) return true;
    if (!cached) any.reset();
  }
  return any;
}

}  // namespace feedbench

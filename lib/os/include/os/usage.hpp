#pragma once

#include <cstdint>
#include <optional>

#include "os/facts.hpp"

namespace feedbench {

/// A host's counters: since it started, or over a period. An empty one cannot be measured there.
struct HostUsage {
  std::optional<uint64_t> busy_ticks;     ///< Clock ticks of all CPUs, without idling and waiting for I/O.
  std::optional<uint64_t> all_ticks;      ///< Clock ticks of all CPUs.
  std::optional<uint64_t> network_bytes;  ///< Received, over Ethernet and RDMA.
  std::optional<uint64_t> block_bytes;    ///< Read from the device under the data folder.

  std::optional<uint64_t> loopback_bytes;  ///< Received from this host itself.

  /// How long CPU quotas have kept this process's cgroup from running, summed over the CPUs.
  std::optional<uint64_t> throttled_microseconds;
  /// The length of the scheduler's periods in which such a quota ran out. Empty if no quota is in sight.
  std::optional<uint64_t> quota_spent_microseconds;

  /// The use since `earlier`. A counter is empty if either side lacks it, or if it has gone backwards.
  HostUsage operator-(const HostUsage& earlier) const;
  /// The sum of two periods. A counter is empty if either side lacks it.
  HostUsage operator+(const HostUsage& other) const;
  void serialize(auto& archive) {
    archive(busy_ticks, all_ticks, network_bytes, block_bytes, loopback_bytes, throttled_microseconds,
            quota_spent_microseconds);
  }
};

/// Reads this host's counters, with `block_bytes` for the devices of all `data_mounts` together. Tests give a
/// `root` folder that has its own proc and sys.
HostUsage host_usage(const std::vector<Mount>& data_mounts, const std::string& root = "");

/// The CPU time of all threads of this process.
double process_cpu_seconds();
/// This process's proportional set size, which divides shared pages among their users and so can be summed
/// over processes. Nothing where the kernel does not report it.
std::optional<uint64_t> process_memory_bytes();

}  // namespace feedbench

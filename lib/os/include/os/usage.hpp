#pragma once

#include <cstdint>
#include <optional>

#include "os/facts.hpp"

namespace feedbench {

/// A host's counters: since it started, or over a period. An empty one cannot be measured there.
struct HostUsage {
  std::optional<uint64_t> busy_ticks;
  std::optional<uint64_t> all_ticks;
  std::optional<uint64_t> network_bytes;  ///< Received, over Ethernet and RDMA.
  std::optional<uint64_t> block_bytes;    ///< Read from the device under the data folder.

  std::optional<uint64_t> loopback_bytes;  ///< Received from this host itself.

  HostUsage operator-(const HostUsage& earlier) const;
  HostUsage operator+(const HostUsage& other) const;
  void serialize(auto& archive) {
    archive(busy_ticks, all_ticks, network_bytes, block_bytes, loopback_bytes);
  }
};

/// `root` stands in front of /proc and /sys.
HostUsage host_usage(const Mount& data_mount, const std::string& root = "");

/// The CPU time of all threads of this process.
double process_cpu_seconds();
/// This process's proportional set size, which can be summed over processes.
std::optional<uint64_t> process_memory_bytes();

}  // namespace feedbench

#pragma once

// The limits that cgroups put on this process, in version 1 and 2. A limit on a cgroup above the process's
// own counts too, as far as the process can see it: a container is shown only a part of the tree.

#include <cstdint>
#include <optional>

namespace feedbench {

/// The lowest limit on memory, in bytes. Version 1 spells "no limit" as a huge number.
std::optional<uint64_t> cgroup_memory_limit();
/// The lowest limit on processes and threads.
std::optional<uint64_t> cgroup_thread_limit();
/// The lowest quota of CPU time, in CPUs.
std::optional<double> cgroup_cpu_quota();

/// As `HostUsage::throttled_microseconds`.
std::optional<uint64_t> cgroup_throttled_microseconds();
/// As `HostUsage::quota_spent_microseconds`.
std::optional<uint64_t> cgroup_quota_spent_microseconds();

}  // namespace feedbench

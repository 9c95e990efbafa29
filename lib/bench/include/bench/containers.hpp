#pragma once

// What a job says about hosts that are containers, or whose cgroups limit their memory and CPU time. A host's
// limits are those of its lowest rank. Nothing here is collective.

#include "bench/run.hpp"

namespace feedbench {

/// Such as "4.00 GiB of memory and 1.5 CPUs". Empty for a host without limits.
std::string describe(const CgroupLimits& limits);

/// The lines that name the hosts with limits, and say how many hosts share a machine. Often there is none.
Strings describe_containers(const Joined& world);

/// A warning if a host's CPU quota is too low for ranks that each keep `busy_cpus` CPUs busy.
Strings warnings_of_cpu_quotas(const Joined& world, double busy_cpus);

/// For how long CPU quotas held back the host with that index during the phases, in seconds of wall time.
/// The kernel sums over CPUs, so this is an estimate. Nothing if no phase has the counters.
std::optional<double> throttled_seconds(const Run& run, const Phases& phases, size_t host);

/// The host that CPU quotas held back for longest.
struct Throttling {
  size_t host = 0;     ///< Its index.
  double seconds = 0;  ///< As `throttled_seconds` gives them. 0 if no host was held back.
};
Throttling worst_throttling(const Run& run, const Phases& phases);

/// Such as "the CPU quota of node1 (1.5 CPUs)", for the host with that index.
std::string name_cpu_quota(const Run& run, size_t host);

/// A warning if CPU quotas held back a host for a noticeable part of the phases.
Strings warnings_of_throttling(const Run& run, const Phases& phases);

/// What to do about a CPU quota, as a sentence without its full stop.
constexpr const char* kRaiseCpuQuota =
    "Raise the quota of the container or the job, or use more client hosts";

}  // namespace feedbench

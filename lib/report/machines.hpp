#pragma once

// What a report says of a run's clients, which may be containers that share a machine.

#include "bench/summary.hpp"

namespace feedbench {

/// The size of all client machines together.
struct MachineTotals {
  uint64_t cpus = 0;
  double memory_gib = 0;
};

/// Each machine counts once, however many hosts it has.
MachineTotals total_of_machines(const Summary& summary);

/// The limits of a host's cgroups, or "none". It is "unknown" for a result from before they were recorded.
std::string describe_limits(const HostSummary& host);

}  // namespace feedbench

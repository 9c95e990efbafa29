#pragma once

// Whether a client's cache, and not storage, served the reads.

#include "bench/run.hpp"

namespace feedbench {

/// Whether clearly fewer bytes came over a host's network and from its disks than its ranks read. Nothing
/// where those counters need not see the storage's traffic.
std::optional<bool> served_from_cache(const Run& run, const Mount& mount, const HostUse& use);
/// Whether that holds for any host in a phase.
std::optional<bool> served_from_cache(const Run& run, const Phase& phase);

}  // namespace feedbench

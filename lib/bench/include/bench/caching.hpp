#pragma once

// Whether a client's cache, and not storage, served the reads.

#include "bench/run.hpp"

namespace feedbench {

/// Whether clearly fewer bytes came over a host's network and from its disks than its ranks read. `mount` and
/// `use` are that host's. Nothing where the host's counters might miss the storage's traffic.
std::optional<bool> served_from_cache(const Run& run, const Mount& mount, const HostUse& use);
/// The same for each host during the phases, over all the mounts that its ranks use. Hosts may be containers
/// on one machine.
std::vector<std::optional<bool>> hosts_served_from_cache(const Run& run, const Phases& phases);
/// True if a cache served any host in the phase, and false if it served none. Nothing if that cannot be told.
std::optional<bool> served_from_cache(const Run& run, const Phase& phase);

}  // namespace feedbench

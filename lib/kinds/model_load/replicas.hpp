#pragma once

// Which ranks form a replica, and which of them share a page cache.

#include "bench/topology.hpp"

namespace feedbench::model_load {

/// A rank's part in a load.
struct Role {
  uint64_t replica = 0;
  uint64_t place = 0;  ///< Among the ranks of its replica.
};

/// Replicas take the ranks in the order of their hosts, so that each lies on as few hosts as it can.
Role role_of(const Topology& topology, int rank, uint64_t replica_ranks);

/// Of the `bytes_read` by a rank, those that a lower rank of its host reads too, so that the page cache may
/// rightly serve them. `common_bytes` are those that every rank of a replica reads.
uint64_t bytes_shared_on_host(const Placement& placement, uint64_t replica_ranks, uint64_t common_bytes,
                              uint64_t bytes_read);

}  // namespace feedbench::model_load

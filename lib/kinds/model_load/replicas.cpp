#include "replicas.hpp"

#include <algorithm>

namespace feedbench::model_load {

Role role_of(const Topology& topology, int rank, uint64_t replica_ranks) {
  const Placement placement = topology.placement(rank);
  const uint64_t on_earlier_hosts =
      std::ranges::count_if(topology.host_of, [&](uint64_t host) { return host < placement.host; });
  const uint64_t position = on_earlier_hosts + placement.local_rank;
  return {.replica = position / replica_ranks, .place = position % replica_ranks};
}

uint64_t bytes_shared_on_host(const Placement& placement, uint64_t replica_ranks, uint64_t common_bytes,
                              uint64_t bytes_read) {
  if (placement.is_host_leader()) return 0;
  // A host's ranks take the places in turn, so a place comes again after as many ranks as a replica has.
  const bool is_first_in_its_place = placement.local_rank < replica_ranks;
  return is_first_in_its_place ? common_bytes : bytes_read;
}

}  // namespace feedbench::model_load

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace feedbench {

constexpr uint64_t kMostRanks = 1'000'000;

struct Host {
  std::string name;
  uint64_t slots = 1;  ///< Its share of the ranks, as the user gave it.
  uint64_t ranks = 0;
  bool local = false;  ///< It is this machine.
};
using Hosts = std::vector<Host>;

/// Words such as "a,b", "a b" or "a:2". Faults are usage errors, here and below.
Hosts parse_hosts(const Strings& words);
/// A host a line, as "a", "a:2" or "a slots=2", with # comments.
Hosts read_hostfile(const std::string& path);
bool in_slurm_allocation();
/// The nodes of the Slurm allocation that this process is in, or none.
Hosts slurm_hosts();

/// One entry a host, in the order first named. All `local_names` are the same host.
Hosts merge_hosts(const Hosts& hosts, const Strings& local_names);
/// The ranks of one round, in which each host takes its slots.
uint64_t total_slots(const Hosts& hosts);
/// Deals out ranks in rounds, each host taking its slots. Hosts that get none are dropped.
Hosts place_ranks(Hosts hosts, uint64_t ranks);

}  // namespace feedbench

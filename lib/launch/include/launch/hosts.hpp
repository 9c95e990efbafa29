#pragma once

// The client hosts of a job: reading their names, and placing ranks on them. Nothing here contacts a host.

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace feedbench {

/// The most ranks that a job may have, and the most slots that one entry may give a host.
constexpr uint64_t kMostRanks = 1'000'000;

/// A client host.
struct Host {
  std::string name;       ///< As the user wrote it: a name or an IPv4 address, perhaps after "USER@".
  uint64_t slots = 1;     ///< The ranks that it takes in each round of `place_ranks`.
  uint64_t ranks = 0;     ///< The ranks that it runs. `place_ranks` sets it.
  bool is_local = false;  ///< Whether it is this machine. `merge_hosts` sets it.

  /// What stands before the "@" in the name. Empty if there is none.
  [[nodiscard]] std::string user() const;
  /// The name without a user.
  [[nodiscard]] std::string machine() const;
};
using Hosts = std::vector<Host>;

/// The hosts in the values of --hosts, such as "a,b", "a b" or "a:2". Throws a usage error for a word that is
/// not a host, and if there is no host.
Hosts parse_hosts(const Strings& words);
/// The hosts in a host file, whose lines are "a", "a:2" or "a slots=2". A line may name several hosts. `#`
/// starts a comment, and Open MPI's `max_slots` is ignored. Throws a usage error if the file cannot be read
/// or has no host, and one that names the line for a word that is not a host.
Hosts read_hostfile(const std::string& path);
/// Whether this process runs inside a Slurm allocation.
bool in_slurm_allocation();
/// The nodes of this process's Slurm allocation, with one slot each, or no hosts outside an allocation. For
/// ranges of names it runs `scontrol`, and throws if that fails or takes over 20 s.
Hosts slurm_hosts();

/// One entry for each host, with the sum of its slots, in the order in which they were first named. Names
/// are compared without case. "localhost", loopback addresses and `local_names`, which must be in lower case,
/// all mean this machine.
Hosts merge_hosts(const Hosts& hosts, const Strings& local_names);
/// The sum of the hosts' slots, which is the number of ranks in one round of `place_ranks`.
uint64_t total_slots(const Hosts& hosts);
/// Places `ranks` ranks in rounds, in which each host in turn takes as many as it has slots. Hosts that get
/// no rank are dropped.
Hosts place_ranks(Hosts hosts, uint64_t ranks);
/// Whether every host is this machine.
bool are_all_local(const Hosts& hosts);

}  // namespace feedbench

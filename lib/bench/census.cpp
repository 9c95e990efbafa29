#include "bench/census.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "cluster/values.hpp"
#include "os/facts.hpp"

namespace feedbench {

Placement Census::placement(int rank) const {
  const uint64_t host = host_of.at(rank);
  return {host, hostnames.size(),
          static_cast<uint64_t>(std::count(host_of.begin(), host_of.begin() + rank, host)),
          static_cast<uint64_t>(std::ranges::count(host_of, host))};
}

Census take_census(Cluster& cluster) {
  using Identity = std::pair<std::string, std::string>;
  Census census;
  std::map<Identity, uint64_t> known;
  gather_each(cluster, std::pair(Identity(hostname(), boot_id()), getpid()),
              [&](int, const std::pair<Identity, int>& rank) {
                const auto [entry, is_new] = known.emplace(rank.first, known.size());
                if (is_new) {
                  census.hostnames.push_back(rank.first.first);
                  census.machines.push_back(rank.first.second);
                }
                census.host_of.push_back(entry->second);
                census.pids.push_back(rank.second);
              });
  return decided_by_rank_zero(cluster, [&] { return census; });
}

}  // namespace feedbench

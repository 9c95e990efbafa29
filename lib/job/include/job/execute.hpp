#pragma once

#include "base/activity.hpp"
#include "cluster/cluster.hpp"
#include "job/job.hpp"
#include "train/train.hpp"

namespace feedbench {

/// Which host each rank is on. Every rank has the same.
struct Census {
  Strings hostnames;
  Strings machines;  ///< Boot ids, by host. Containers and namespaces on one machine share theirs.
  std::vector<uint64_t> host_of;
  std::vector<int> pids;

  [[nodiscard]] Placement placement(int rank) const;
  void serialize(auto& archive) { archive(hostnames, machines, host_of, pids); }
};

/// Counts hosts by what they say they are, whatever MPI's shared-memory groups are.
Census take_census(Cluster& cluster);

/// One rank's surroundings.
struct Rank {
  Cluster& cluster;
  const Census& census;
  Activities& activities;
  EventSink& events;  ///< Rank 0 alone may post.
};

/// Checks, then generates and trains, on every rank. Every foreseeable failure is an AgreedError.
void execute(const Job& job, const Rank& rank);

}  // namespace feedbench

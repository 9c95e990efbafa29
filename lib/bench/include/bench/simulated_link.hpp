#pragma once

// Who shares the bandwidth of simulated storage.
//
// Ranks that only read move in lock-step, so an equal share each is what one link would give them. That is
// not so where a job also saves, or where several jobs run. There all ranks queue for one link in shared
// memory, provided that they are on one host.

#include <atomic>

#include "bench/job.hpp"
#include "bench/topology.hpp"
#include "cluster/shared_memory.hpp"
#include "storage/simulated_link.hpp"

namespace feedbench {

/// One process's hold on a link of simulated storage. It must outlive the storage that uses the link.
class LinkHolder {
 public:
  /// Makes a link that other processes of this machine can join by the returned address. Throws if the kernel
  /// refuses the memory.
  SharedMemory::Address create();

  /// Collective. Joins the link that the job's ranks share, if they share one. Throws on all ranks if one
  /// cannot reach it.
  void join(const Registry& registry, const Job& job, Cluster& cluster, const Topology& topology);

  /// The link for this rank's storages: the shared one, or else its own part of the bandwidth.
  [[nodiscard]] SimulatedLink link(uint64_t ranks);

 private:
  SharedMemory shared_;
  std::atomic<int64_t> own_queue_{0};
};

}  // namespace feedbench

#pragma once

#include "checkpoint/checkpoints.hpp"
#include "cluster/cluster.hpp"
#include "dataset/catalog.hpp"
#include "results/events.hpp"
#include "storage/metered.hpp"

namespace feedbench {

/// Where a rank runs. It decides the per-host figures alone: the shard goes by global rank.
struct Placement {
  uint64_t host = 0;
  uint64_t hosts = 1;
  uint64_t local_rank = 0;
  uint64_t local_ranks = 1;
};

struct Training {
  const Workload& workload;
  Cluster& cluster;
  MeteredStorage& storage;
  const Catalog& catalog;
  Checkpoints* checkpoints;  ///< Null when the workload saves none.
  EventSink& events;         ///< Only rank 0 posts.
  Placement placement;
  Mount data_mount;
  uint64_t run_seed = 0;
  /// Runs on every rank before each epoch's clock starts. Returns how this host's caches were cleared.
  std::function<std::string(uint64_t epoch)> before_epoch;
};

CheckpointResult checkpoint_result(const std::string& name, const Transfer& transfer);

/// Throws a usage error when an epoch would have too few steps to measure.
void check_steps(const Workload& workload, uint64_t ranks);

/// Runs all epochs on this rank. After each, rank 0 posts every rank's steps and the reduced result.
/// A failure on any rank is thrown on all.
void train(const Training& training);

}  // namespace feedbench

#pragma once

#include "cluster/cluster.hpp"
#include "config/workload.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// When a training run saves, and the saving itself.
class Checkpoints {
 public:
  /// `run_seed` makes this run's bytes differ from every other's.
  Checkpoints(const Workload& workload, uint64_t steps_per_epoch, uint64_t run_seed, Cluster& cluster,
              Storage& storage)
      : workload_(workload),
        steps_(steps_per_epoch),
        run_seed_(run_seed),
        cluster_(cluster),
        storage_(storage) {}

  /// The first step after `step` of an epoch that a save follows, or nothing.
  [[nodiscard]] std::optional<uint64_t> next_save(uint64_t epoch, uint64_t step) const;
  /// Of one checkpoint, over all ranks.
  [[nodiscard]] uint64_t bytes() const { return workload_.model.size_bytes * writers(); }

  /// On every rank, before training: throws if a rank could not save, or a save would overwrite what
  /// feedbench did not write. Returns, on rank 0, how many of the run's checkpoints need new space.
  uint64_t check();
  /// On every rank. Returns the period from the common start until the slowest rank had finished.
  std::pair<Instant, Duration> save(uint64_t epoch, uint64_t step);

 private:
  [[nodiscard]] uint64_t writers() const {
    return workload_.checkpoint.type == "all_ranks" ? cluster_.size() : 1;
  }
  [[nodiscard]] bool writes() const { return static_cast<uint64_t>(cluster_.rank()) < writers(); }
  [[nodiscard]] std::string folder_of(const std::string& name) const;
  [[nodiscard]] std::string record_of(const std::string& name) const;
  [[nodiscard]] uint64_t count_new() const;
  void record(const std::string& name, bool complete);

  const Workload& workload_;
  uint64_t steps_;
  uint64_t run_seed_;
  Cluster& cluster_;
  Storage& storage_;
};

}  // namespace feedbench

#pragma once

#include "base/text.hpp"
#include "checkpoint/layout.hpp"
#include "cluster/cluster.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// A save or a load, from the ranks' common start until the slowest had finished. Only rank 0's is filled in.
struct Transfer {
  Instant start;
  double seconds = 0;
  uint64_t bytes = 0;
  int slowest_rank = 0;
};

/// The checkpoints in a workload's folder. Their bytes are streamed, never held. Every rank makes each call,
/// and a failure on one is thrown on all.
class Checkpoints {
 public:
  /// `run_seed` makes this run's bytes differ from every other's.
  Checkpoints(const Workload& workload, uint64_t run_seed, Cluster& cluster, Storage& storage);

  [[nodiscard]] const CheckpointLayout& layout() const { return layout_; }

  /// Throws if a rank could not save, or one of `names` would overwrite what feedbench did not write. One
  /// rank a host passes `inspects`. Returns how many checkpoints' worth of new space the saves need.
  double check(const Strings& names, bool inspects);
  /// Replaces a checkpoint of that name. Afterwards it removes this run's oldest, if `keep_last` says so.
  Transfer save(const std::string& name);

  /// What this run has saved and kept or, if it saved none, the folder's checkpoints; oldest first.
  Strings available();
  /// Reads the files that rank `saver` wrote, after evicting them from this host's cache and calling
  /// `before`. Refuses a checkpoint that is incomplete or of another layout.
  Transfer load(const std::string& name, uint64_t saver, const std::function<void()>& before);

 private:
  [[nodiscard]] std::string path_of(const std::string& name, const std::string& file = "") const;
  void check_writable();
  void discard(const std::string& name);
  Transfer timed(const std::function<void()>& work);

  const Workload& workload_;
  std::string folder_;
  std::string seed_;
  Cluster& cluster_;
  Storage& storage_;
  CheckpointLayout layout_;
  CheckpointFiles own_files_;
  CheckpointFiles all_files_;  ///< On rank 0.
  Strings kept_;
};

}  // namespace feedbench

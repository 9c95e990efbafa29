#pragma once

#include <deque>

#include "bench/context.hpp"
#include "checkpoint/layout.hpp"

namespace feedbench {

struct Record;

/// The checkpoints in a job's checkpoint folder. Their bytes are streamed, never held, and differ from every
/// other run's. Every method but `layout` is collective, and posts the phases that it measures.
class Checkpoints {
 public:
  /// Both arguments must outlive it. Throws a usage error when the ranks do not fit the model.
  Checkpoints(const CheckpointSettings& settings, RankContext& context);

  [[nodiscard]] const CheckpointLayout& layout() const { return layout_; }

  /// Throws if a rank could not save, the saves would not fit, or one of `names` would overwrite what
  /// feedbench did not write. If there are any, it holds the folder against other jobs.
  void check(const Strings& names);
  /// Replaces a checkpoint of that name. Afterwards it removes this run's oldest, if `keep_last` says so.
  /// Only rank 0 gets the time that the save took.
  Period save(const std::string& name);

  /// What this run has saved and kept or, if it saved none, the folder's complete checkpoints; oldest first.
  Strings available();
  /// Reads the files that rank `saver` wrote, after evicting them from this host's cache. Refuses a
  /// checkpoint that is incomplete or of another layout.
  void load(const std::string& name, uint64_t saver);

 private:
  enum class Purpose : uint8_t { kReplace, kFreeSpace };

  [[nodiscard]] std::string path_of(const std::string& name, const std::string& file = "") const;
  void check_writable();
  /// Returns how many checkpoints' worth of new space the saves need.
  double check_names(const Strings& names);
  void check_room(double checkpoints) const;
  /// Throws if that checkpoint's folder has another's checkpoint, or a link in place of a recorded file.
  void refuse_strangers(const std::string& name, const Record& record) const;
  void discard(const std::string& name, Purpose purpose);
  /// Untimed: checks that storage has every file at its size, and enters that in the ledger.
  void settle_save(Phase& phase);
  void post_transfer(Phase phase) const;

  const CheckpointSettings& settings_;
  RankContext& context_;
  std::string folder_;
  std::string seed_;
  Cluster& cluster_;
  MeteredStorage& storage_;
  CheckpointLayout layout_;
  CheckpointFiles own_files_;
  CheckpointFiles all_files_;  ///< On rank 0.
  std::deque<std::string> kept_;
};

}  // namespace feedbench

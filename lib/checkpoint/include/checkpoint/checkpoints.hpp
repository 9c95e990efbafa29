#pragma once

#include <atomic>
#include <deque>

#include "bench/context.hpp"
#include "checkpoint/layout.hpp"
#include "checkpoint/replaceable.hpp"

namespace feedbench {

struct CheckpointRecord;
struct CheckpointFileContent;

/// A save that is complete. Only rank 0's phases have their measurements.
struct SavedCheckpoint {
  Phase phase;
  std::vector<Phase> deletions;  ///< Of the checkpoint that it has replaced, and of the oldest.
  Duration replacing{};  ///< The time that it took to look for a checkpoint to replace, and remove it.
  Instant completed;     ///< When its record said that it is complete.
};

/// Saves and loads the checkpoints in a job's checkpoint folder. Their bytes are streamed, never held, and
/// differ from every other run's. Each rank has its own object, which one thread at a time may use. A
/// collective method throws on all ranks if any rank fails.
class Checkpoints {
 public:
  /// Both arguments must outlive this object. Throws a usage error when the ranks do not fit the model.
  Checkpoints(const CheckpointSettings& settings, RankContext& context);

  [[nodiscard]] const CheckpointLayout& layout() const { return layout_; }

  /// Collective. Checks that checkpoints with these names can be saved, and holds the folder against other
  /// jobs. Throws if a rank cannot write there, another job holds the folder, the saves would not fit, or a
  /// save would overwrite what feedbench did not write. Does none of that for an empty list, or on storage
  /// that is not persistent.
  void check(const Strings& names);
  /// The part of `check` that tries this rank's writes, and reserves nothing. Not collective.
  void check_writable();

  /// Collective, before `check`. Reserves the folder and removes the checkpoints of
  /// `JobOptions::earlier_saves`, if there are any. It posts nothing.
  void remove_earlier_saves();

  /// Collective. Saves a checkpoint in place of any of that name or else, if the saves go by time, of one of
  /// `ReplaceableCheckpoints`. It then removes this run's oldest if there are more than `keep_last`. It posts
  /// nothing, and so can run in a side context. A save that fails leaves its files with a record that says
  /// "incomplete", so that they are never loaded but may be replaced.
  SavedCheckpoint save(const std::string& name);
  /// For rank 0's main thread. Posts the phases of a save, and its line for the terminal.
  void post(const SavedCheckpoint& saved) const;
  /// Makes the save that is under way fail at its next write, and every later one. Any thread may call it.
  void abandon() { abandoned_ = true; }

  /// Collective. The names of the checkpoints that this object has saved and kept or, if it has saved none,
  /// of the folder's complete checkpoints, oldest first. Throws if there is none.
  Strings list_loadable();

  /// Collective. Throws for a checkpoint that is incomplete, or that this job's ranks cannot load.
  void check_loadable(const std::string& name) const;

  /// Collective. Evicts what the rank `role` has to read from this host's cache, reads it, and posts the
  /// phase. Each rank must take another role. Throws as `check_loadable` does, and for a checkpoint that is
  /// damaged.
  void load(const std::string& name, uint64_t role);

 private:
  /// Why a checkpoint is removed.
  enum class Removal : uint8_t { kToReplace, kToFreeSpace };

  [[nodiscard]] const BackendTraits& traits() const { return context_.traits(kCheckpointFolderKey); }
  /// The path of a checkpoint's file or, without `file`, of its folder.
  [[nodiscard]] std::string path_of(const std::string& name, const std::string& file = "") const;
  /// A checkpoint's record. Where there is none, it is an incomplete one that names no file.
  [[nodiscard]] CheckpointRecord record_or_empty(const std::string& name) const;

  // These eight are in folder_checks.cpp, with `check`.
  /// For rank 0, which has the lease. Throws if the layout needs a rename that the folder cannot make.
  void check_rename() const;

  /// Collective. Throws if a save would overwrite another program's files. Returns the new space that the
  /// saves need, in checkpoints, which is less than their number where they replace older ones.
  double check_overwrites(const Strings& names);
  /// Collective. Does that for one course of the run. An empty name stands for one that no checkpoint has.
  double check_saves_in_turn(const Strings& names, ReplaceableCheckpoints replaceable);
  /// Collective. Throws if a checkpoint's folder has another program's files. Returns the bytes of its own to
  /// rank 0.
  double check_before_replacing(const std::string& name, const CheckpointRecord& record) const;
  /// Collective. Throws unless the file system has room for that number of checkpoints.
  void check_free_space(double checkpoints) const;
  /// Throws if the checkpoint's folder has another program's checkpoint, or if a recorded file has become a
  /// link or anything else that is no plain file. It finds nothing in a folder that may not be listed.
  void refuse_foreign_files(const std::string& name, const CheckpointRecord& record) const;
  /// Collective. Does that work for such a folder: each rank asks for the files that it would write or
  /// remove.
  void refuse_foreign_names(const std::string& name, const CheckpointRecord& record) const;
  /// Throws if an existing file of the checkpoint's folder is a part of another program's checkpoint.
  void refuse_if_foreign(const std::string& name, const CheckpointRecord& record,
                         const std::string& file) const;

  /// Collective. There are none unless this job's saves go by time.
  [[nodiscard]] ReplaceableCheckpoints find_replaceable() const;
  /// Collective. Removes the checkpoint that a save of that name replaces, if there is one.
  void make_way_for(const std::string& name, std::vector<Phase>& deletions);
  /// Collective. Removes an earlier run's checkpoint that `check` may not have looked at.
  void remove_unchecked(const std::string& name, std::vector<Phase>& deletions);
  /// Collective. Removes the files that a checkpoint's record names, and then the record, if there is one. It
  /// then adds a phase to `deletions`.
  void remove_checkpoint(const std::string& name, Removal reason, std::vector<Phase>& deletions);
  /// Writes this rank's files, but for the metadata.
  void write_own_files(const std::string& name);
  /// For rank 0. Writes the metadata, which appears whole or not at all.
  void write_metadata(const std::string& name);
  /// Collective. Times the writing of all ranks' files.
  Phase measure_save(const std::string& name);
  /// Collective, and not timed. Checks that storage has every file at its size, and enters that in the
  /// ledger.
  void verify_save(Phase& phase);
  /// For rank 0. Posts a save or a load of a checkpoint with that layout, and its line for the terminal.
  void post_transfer(Phase phase, const CheckpointLayout& layout) const;
  /// The bytes of a file that the run with that seed has saved.
  [[nodiscard]] CheckpointFileContent content_of(const std::string& seed, const std::string& name,
                                                 const std::string& file, uint64_t size) const;

  // These are in loads.cpp, with the public methods that load.
  /// For rank 0: what `list_loadable` returns for a run that has saved nothing.
  [[nodiscard]] Strings list_complete_in_folder() const;
  /// For rank 0: a checkpoint's record, without its files. Throws as `check_loadable` does.
  [[nodiscard]] CheckpointRecord read_record_to_load(const std::string& name) const;
  /// The layout that this job's model has on the ranks that a record names, if this job could load that. The
  /// record must be of this job's `checkpoint.layout`.
  [[nodiscard]] CheckpointLayout layout_of_saver(const CheckpointRecord& record) const;
  /// Collective. Empties this host's cache of the files, once it sees all of them.
  ClearingMethod clear_cache_of(const std::string& name, const std::vector<FileReads>& reads);

  const CheckpointSettings& settings_;
  RankContext& context_;
  std::string folder_;
  std::string seed_;  ///< The run's seed, in hexadecimal.
  Cluster& cluster_;
  MeteredStorage& storage_;
  CheckpointLayout layout_;
  CheckpointFiles own_files_;     ///< The files that this rank saves.
  CheckpointFiles all_files_;     ///< The files of all ranks on rank 0, and empty on the others.
  std::deque<std::string> kept_;  ///< The checkpoints that this run has saved and not removed, oldest first.
  std::optional<ReplaceableCheckpoints> replaceable_;  ///< They are looked for at the first save.
  std::atomic<bool> abandoned_{false};
};

}  // namespace feedbench

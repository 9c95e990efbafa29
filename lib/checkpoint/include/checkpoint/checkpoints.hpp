#pragma once

#include <deque>

#include "bench/context.hpp"
#include "checkpoint/layout.hpp"

namespace feedbench {

struct CheckpointRecord;

/// Saves and loads the checkpoints in a job's checkpoint folder. Their bytes are streamed, never held, and
/// differ from every other run's. Each rank has its own object, which only its main thread may use. A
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

  /// Collective. Saves a checkpoint in place of any of that name, and then removes this run's oldest if there
  /// are more than `keep_last`. Posts a phase for the save and one for each removal. Returns the period of
  /// the save, whose `seconds` only rank 0 gets. A save that fails leaves its files with a record that says
  /// "incomplete", so that they are never loaded but may be replaced.
  Period save(const std::string& name);

  /// Collective. The names of the checkpoints that this object has saved and kept or, if it has saved none,
  /// of the folder's complete checkpoints, oldest first. Throws if there is none.
  Strings list_loadable();

  /// Collective. Evicts the files that rank `saver` wrote from this host's cache, reads them, and posts the
  /// phase. Each rank must name another saver. Throws for a checkpoint that is incomplete, damaged or of
  /// another layout.
  void load(const std::string& name, uint64_t saver);

 private:
  /// Why a checkpoint is removed.
  enum class Removal : uint8_t { kToReplace, kToFreeSpace };

  [[nodiscard]] const BackendTraits& traits() const { return context_.traits(kCheckpointFolderKey); }
  /// The path of a checkpoint's file or, without `file`, of its folder.
  [[nodiscard]] std::string path_of(const std::string& name, const std::string& file = "") const;
  /// A checkpoint's record. Where there is none, it is an incomplete one that names no file.
  [[nodiscard]] CheckpointRecord record_or_empty(const std::string& name) const;

  // These five are in folder_checks.cpp, with `check`.

  /// Collective. Throws if a save would overwrite another program's files. Returns the new space that the
  /// saves need, in checkpoints, which is less than their number where they replace older ones.
  double check_overwrites(const Strings& names);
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

  /// Collective. Removes the files that a checkpoint's record names, and then the record, if there is one.
  void remove_checkpoint(const std::string& name, Removal reason);
  /// Collective, and not timed. Checks that storage has every file at its size, and enters that in the
  /// ledger.
  void verify_save(Phase& phase);
  /// Collective. Posts a save or a load, and its line for the terminal.
  void post_transfer(Phase phase) const;
  /// For rank 0: what `list_loadable` returns for a run that has saved nothing.
  [[nodiscard]] Strings list_complete_in_folder() const;
  /// For rank 0: the seed of a checkpoint's bytes. Throws if it is incomplete or of another layout.
  [[nodiscard]] std::string read_seed_to_load(const std::string& name) const;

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
};

}  // namespace feedbench

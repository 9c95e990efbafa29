#pragma once

#include "bench/context.hpp"
#include "bench/registry.hpp"
#include "entries.hpp"

namespace feedbench {

/// What is to be removed from one of a job's folders.
struct CleanTarget {
  std::string key;  ///< That names the folder.
  bool dataset = false;
  bool checkpoints = false;
  Strings kinds;  ///< The names of the kinds whose `Kind::own_files` are removed.
};

/// What a folder holds.
struct FolderFindings {
  Removable::Findings dataset;
  Removable::Findings checkpoints;
  std::vector<Removable::Findings> of_kinds;  ///< In the order of `CleanTarget::kinds`.
  FileTotals records;   ///< Of all those, with their drafts and copies, and with the probes.
  uint64_t leases = 0;  ///< Of other jobs. There are none once this job has the lease.
  LeftEntries left;
  Strings other_folders;  ///< That hold records, where this one has nothing to remove.

  /// The findings on the dataset, the checkpoints and each kind's own files. They point into this object.
  [[nodiscard]] std::vector<const Removable::Findings*> parts() const;
  /// All that is to be removed.
  [[nodiscard]] FileTotals totals() const;
};

/// Cleans one folder. Each rank has an object, which its main thread uses. All methods but the const ones are
/// collective, and throw on all ranks if any rank fails.
class FolderCleaner {
 public:
  /// The context and the registry must outlive this object.
  FolderCleaner(RankContext& context, const Registry& registry, CleanTarget target);

  [[nodiscard]] const CleanTarget& target() const { return target_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  /// For rank 0. Whether the folder is there. A prefix in an object store always is.
  [[nodiscard]] bool exists() const;
  /// For rank 0, after `examine`.
  [[nodiscard]] const FolderFindings& findings() const { return findings_; }

  /// Finds out what is to be removed. A job that will remove it first takes the lease, but only if the folder
  /// has anything of feedbench's, so that nothing is written to any other folder.
  void examine(bool will_remove);
  /// Removes what `examine` has found.
  void remove();

 private:
  /// Reads the records, and returns whether the folder has anything of feedbench's.
  bool read_records();
  [[nodiscard]] std::vector<const Removable*> owners() const;
  void acquire_lease();
  /// For rank 0. Throws unless the ranks have found as many files as its listings have shown.
  void check_all_were_seen(uint64_t listed_files) const;
  /// Shows the progress of an action that begins now.
  [[nodiscard]] ShareDone progress_of(std::string action) const;

  RankContext& context_;
  const Registry& registry_;
  CleanTarget target_;
  std::string folder_;
  Storage& storage_;
  std::unique_ptr<Removable> dataset_;      ///< Null unless the target has it.
  std::unique_ptr<Removable> checkpoints_;  ///< Likewise.
  std::vector<std::unique_ptr<Removable>> of_kinds_;
  bool has_own_files_ = false;
  TemporaryFiles temporary_;  ///< Only rank 0 has them.
  FolderFindings findings_;
};

}  // namespace feedbench

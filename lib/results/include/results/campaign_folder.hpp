#pragma once

// The folder of a campaign, which is a series (`run --runs`), a search (`find-max`), a sweep or a mix. Each
// stored run has a results folder inside it.

#include "bench/summary.hpp"
#include "results/folder_lock.hpp"

namespace feedbench {

/// The folder's name for a run of a series: "run3" or "warm-up1".
std::string series_run_name(bool warm_up, uint64_t number);
/// The folder's name for a search's full run: "confirm-16".
std::string confirming_run_name(uint64_t load);

/// The folder's name for a run of a sweep, whose points and rounds count from 1: "setting4-run2".
std::string sweep_run_name(uint64_t point, uint64_t round);

/// The folder's name for a run of a mix's job, which counts from 1: "alone-2" or "together-2".
std::string mix_run_name(bool together, uint64_t job);

/// A campaign's folder, locked against other commands for as long as this object lives.
class CampaignFolder {
 public:
  /// Makes and locks the folder. Throws a usage error when another command is writing to it.
  explicit CampaignFolder(std::string path) : path_(std::move(path)), lock_(path_) {}
  /// Does the same, and then calls `retire`.
  CampaignFolder(std::string path, Campaign::Type type) : CampaignFolder(std::move(path)) { retire(type); }

  /// Moves the runs that feedbench made here for an earlier campaign of this type to earlier/N/, with their
  /// report. Throws a usage error, and moves nothing, when another command is writing to one of those runs.
  void retire(Campaign::Type type);

  /// Moves whatever has that name in the folder, if anything, to earlier/N/.
  void move_aside(const std::string& name);

  /// The folder to which the earlier runs have moved. Empty if there were none.
  [[nodiscard]] const std::string& moved_to() const { return moved_to_; }

 private:
  std::string path_;
  FolderLock lock_;
  std::string moved_to_;
};

}  // namespace feedbench

#pragma once

#include "results/folder_lock.hpp"

namespace feedbench {

/// "run3" or "warm-up1".
std::string series_run_name(bool warm_up, uint64_t number);

/// The folder of a series of runs, held against other commands for as long as this object lives.
class SeriesFolder {
 public:
  /// Makes and locks the folder, and moves every run that feedbench has made there under a series' names, and
  /// their report, to earlier/N/.
  explicit SeriesFolder(const std::string& path);

  /// Where they went, if there were any.
  [[nodiscard]] const std::string& moved_to() const { return moved_to_; }

 private:
  FolderLock lock_;
  std::string moved_to_;
};

}  // namespace feedbench

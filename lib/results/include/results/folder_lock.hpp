#pragma once

#include "base/files.hpp"

namespace feedbench {

/// Keeps other feedbench commands out of a folder of results for as long as it lives, by a lock on the file
/// .feedbench-lock in that folder.
class FolderLock {
 public:
  /// Makes the folder and locks it. Throws a usage error, without waiting, when another command has the lock,
  /// and `kUnsupported` for a mount on which files cannot be added to or renamed.
  explicit FolderLock(const std::string& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  /// Removes the lock's file.
  ~FolderLock();

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace feedbench

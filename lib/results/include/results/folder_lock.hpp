#pragma once

#include "base/files.hpp"

namespace feedbench {

/// Holds a folder of results against other feedbench commands, for as long as it lives.
class FolderLock {
 public:
  /// Makes the folder. Throws a usage error when another command holds it.
  explicit FolderLock(const std::string& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace feedbench

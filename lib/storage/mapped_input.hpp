#pragma once

#include <map>
#include <mutex>

#include "storage/storage.hpp"

namespace feedbench {

/// Opens files by mapping them, so that a read is a series of page faults. All Inputs of one path share one
/// mapping, as the workers that a training job forks do. A mapping takes no file descriptor, and ends with
/// its last Input. Any thread may call this object, which must outlive its Inputs.
class MappedFiles {
 public:
  /// Throws `kNotFound` if the file is missing, and `kUnsupported` if the file system cannot map it.
  std::unique_ptr<Input> open(const std::string& path, Access access);

 private:
  class Mapping;
  class MappedInput;

  /// The path's mapping, which may not have been made yet.
  std::shared_ptr<Mapping> find_or_add(const std::string& path);
  /// Drops the entry of a mapping that has ended.
  void forget(const std::string& path);

  std::mutex mutex_;  ///< Guards `by_path_`, and is never held during a call on storage.
  std::map<std::string, std::weak_ptr<Mapping>> by_path_;
};

}  // namespace feedbench

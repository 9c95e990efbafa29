#pragma once

#include "base/files.hpp"
#include "bench/benchmark.hpp"
#include "results/folder_lock.hpp"

namespace feedbench {

/// Moves what `folder` has under that name, if anything, into `earlier`. If that is empty, it first becomes a
/// new FOLDER/earlier/N.
void move_to_earlier(const std::string& folder, const std::string& name, std::string& earlier);

/// A results folder, held against other runs for as long as this object lives.
class ResultsFolder {
 public:
  /// Makes and locks the folder, and moves any result that it holds to earlier/N/.
  ResultsFolder(std::string path, const std::string& log_name, const std::string& config_folder);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Where the earlier result went, if there was one.
  [[nodiscard]] const std::string& moved_to() const { return moved_to_; }

  void log(std::string_view text);
  /// Makes a file appear whole, in place of any that this object has published under the name.
  void publish(const std::string& name, const std::string& text);
  /// Moves a file that was here before, if there is one, to the earlier result.
  void retire(const std::string& name);
  void add_entry(const FileEntry& entry);

 private:
  void move_earlier_result(const Strings& names);

  std::string path_;
  std::string moved_to_;
  FolderLock lock_;
  std::string log_path_;
  Descriptor log_;
};

}  // namespace feedbench

#pragma once

// What in a data folder is not feedbench's, and so is never written, moved or removed.

#include "dataset/generate.hpp"

namespace feedbench {

/// Tells a stranger's entries in a data folder from the files of our datasets.
class Strangers {
 public:
  /// `ours` are the datasets that the folder's record names. The dataset is the one to be written or removed.
  /// All arguments must outlive it.
  Strangers(Storage& storage, const Dataset& dataset, const std::vector<DatasetSpec>& ours);

  /// For a plain file that a listing has shown. Throws a usage error if it is a stranger's, and has a name
  /// that the dataset needs.
  void check_file(Split split, const std::string& path) const;

  /// Throws for a link at the name of any file of the dataset, and for a link, folder, pipe or device at that
  /// of one of ours. `may_stay` tells whether a link there would only be read. Returns the folders of a
  /// dataset's layout that are there though none of ours has made them, as paths below the data folder.
  Strings check_non_files(const std::function<bool(Split, uint64_t index)>& may_stay) const;

 private:
  [[nodiscard]] bool names(const DatasetSpec& spec, Split split, const std::string& path) const;
  [[nodiscard]] bool is_ours(Split split, const std::string& path) const;

  Storage& storage_;
  const Dataset& dataset_;
  const std::vector<DatasetSpec>& ours_;
};

/// Whether files of the set lie in that subfolder.
bool uses_subfolder(const FileSet& files, std::string_view name);

/// The usage error for a folder with data that feedbench did not write.
Error foreign_dataset(const std::string& data_folder, const std::string& example);

}  // namespace feedbench

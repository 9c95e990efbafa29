#pragma once

// A file or folder in a data folder is foreign when no manifest there accounts for it. feedbench never
// writes, moves or removes what is foreign.

#include <functional>

#include "base/error.hpp"
#include "dataset/dataset.hpp"

namespace feedbench {

/// Refuses to go on where writing or removing a dataset would harm a foreign file. It changes nothing.
class ForeignFileCheck {
 public:
  /// Tells whether a link at the name of a file may stay, because the file will only be read.
  using LinkFilter = std::function<bool(Split, uint64_t index)>;

  /// `dataset` is the one to be written or removed. `recorded` are the datasets that the folder's manifest
  /// names, whose files are feedbench's own. All arguments must outlive this object.
  ForeignFileCheck(Storage& storage, const Dataset& dataset, const std::vector<DatasetSpec>& recorded);

  /// Checks a plain file that a listing has shown. Throws a usage error if the file is foreign, and has a
  /// name that the dataset needs.
  void check_file(Split split, const std::string& path) const;

  /// Whether `path` is a data file or a companion of a recorded dataset.
  [[nodiscard]] bool is_recorded(Split split, const std::string& path) const;

  /// Lists the entries that are not plain files. Throws for a folder, pipe or device at the name of a
  /// recorded file. Throws for a link at the name of a recorded or a new file, unless `link_may_stay`.
  ///
  /// Returns the split folders and numbered subfolders that are links, or that no recorded dataset has made,
  /// as paths relative to the data folder.
  Strings check_non_files(const LinkFilter& link_may_stay) const;

 private:
  /// Whether `path` is a data file or a companion of the dataset `spec`.
  [[nodiscard]] bool belongs_to(const DatasetSpec& spec, Split split, const std::string& path) const;
  /// Does the work of `check_non_files` in one split, and adds to `foreign_folders`.
  void check_split(Split split, const LinkFilter& link_may_stay, Strings& foreign_folders) const;
  /// Checks one entry that is not a plain file.
  void check_non_file(Split split, const std::string& path, bool is_link,
                      const LinkFilter& link_may_stay) const;

  Storage& storage_;
  const Dataset& dataset_;
  const std::vector<DatasetSpec>& recorded_;
};

/// Whether files of the set lie in the subfolder with that name, such as "03".
bool uses_subfolder(const FileSet& files, std::string_view name);

/// Whether `path` is a data file or a companion in one split of the dataset `spec`, going by its name.
bool is_file_of(const Formats& formats, const DatasetSpec& spec, const std::string& data_folder, Split split,
                const std::string& path);

/// The usage error for a data folder that holds a dataset which feedbench did not write. `example` is the
/// path of one of its files.
Error foreign_dataset_error(const std::string& data_folder, const std::string& example);

}  // namespace feedbench

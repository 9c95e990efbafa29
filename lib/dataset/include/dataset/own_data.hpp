#pragma once

// Users' own files, whatever their names.

#include <span>

#include "base/text.hpp"
#include "dataset/layout.hpp"
#include "storage/storage.hpp"

namespace feedbench {

struct OwnFile {
  std::string name;  ///< Below the folder, or absolute.
  uint64_t size = 0;
};
using OwnFiles = std::vector<OwnFile>;

struct OwnData {
  OwnFiles files;
  Strings notes;  ///< Of folders that were passed over.
};

/// The files below `folder` in order of name or, given a `list` file, those that it names in its order.
/// Folders in which a file system keeps snapshots or deleted files are passed over. Throws when there are no
/// files.
OwnData find_own_files(Storage& storage, const std::string& folder, const std::string& list);

/// The files as a set that is read with the format of that name.
FileSet own_file_set(const std::string& folder, const std::string& format, std::span<const OwnFile> files);

/// The mean size, and its standard deviation.
std::pair<double, double> size_spread(std::span<const OwnFile> files);

}  // namespace feedbench

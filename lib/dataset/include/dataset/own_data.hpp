#pragma once

// Datasets of the user's own files, which may have any names and sizes. Each file is one sample.

#include <span>

#include "base/text.hpp"
#include "dataset/dataset.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// One of the user's files.
struct OwnFile {
  std::string name;   ///< Relative to the data folder or, in a file list, also an absolute path or a URL.
  uint64_t size = 0;  ///< Bytes.
};
/// The user's files, in the order in which the dataset numbers them.
using OwnFiles = std::vector<OwnFile>;

/// What `find_own_files` has found.
struct OwnData {
  OwnFiles files;
  Strings notes;  ///< For the user: which folders were skipped.
};

/// Finds the files and their sizes. Without a file list, they are all files below the data folder, sorted by
/// name; folders in which a file system keeps snapshots or deleted files are skipped. Otherwise the list is a
/// text file on this host, and they are the files that it names, one a line, in its order. For a dataset with
/// several mounts, all names are made relative to the data folder.
///
/// Throws `kNotFound` when there are no files, or a listed one is missing. Throws a usage error when the
/// names take more than 1 GiB, or a listed name is too long or lies on other storage. See `read_text_input`
/// for a list that cannot be read.
OwnData find_own_files(Storage& storage, const Dataset& dataset);

/// Copies the files' names and sizes into a set that is read with the format of that name.
FileSet own_file_set(const std::string& folder, const std::string& format, std::span<const OwnFile> files);

/// The mean size of some files and its standard deviation, in bytes.
struct SizeSpread {
  double mean = 0;
  double stdev = 0;
};
/// There must be at least one file.
SizeSpread size_spread(std::span<const OwnFile> files);

}  // namespace feedbench

#pragma once

// Listing a folder that is to be cleaned, and sorting its entries into feedbench's and other people's.

#include <map>

#include "storage/removable.hpp"

namespace feedbench {

/// The entries that stay in a folder.
struct LeftEntries {
  /// So many are kept by name.
  static constexpr size_t kMostNamed = 20;

  uint64_t count = 0;
  std::map<std::string, std::string> first;  ///< What they are, such as "a folder", by their paths.

  /// Counts an entry, and keeps it if it is among the first in alphabetical order.
  void add(const std::string& path, const std::string& what);
};

/// The files at the top of a folder that feedbench makes only for a while.
struct TemporaryFiles {
  Strings probes;       ///< Of the trials that show whether a job can write there.
  uint64_t leases = 0;  ///< Of any job, living or dead.
};

/// Finds none in a folder that may not be listed.
TemporaryFiles find_temporary_files(Storage& storage, const std::string& folder);

/// What the listings show of a folder, and of those below it that feedbench has written into.
struct SortedEntries {
  PathSet foreign;             ///< For `Removable::examine`.
  uint64_t claimed_files = 0;  ///< The plain files that have `Claim::kFile`.
  LeftEntries left;
};

/// Lists `folder`, and each folder below it that one of the `owners` claims. It follows a link only if
/// feedbench has written through that. It finds nothing in a folder that may not be listed.
SortedEntries sort_entries(Storage& storage, const std::string& folder,
                           const std::vector<const Removable*>& owners);

/// Folders close to `folder` that hold records of feedbench: those a few levels below it, or the one above it
/// if it is a part of a dataset or a checkpoint. It gives up early in a large tree, and follows no link.
Strings find_folders_with_records(Storage& storage, const std::string& folder);

}  // namespace feedbench

#pragma once

#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cluster/cluster.hpp"
#include "dataset/dataset.hpp"
#include "storage/storage.hpp"

namespace feedbench {

struct Verified {
  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t bad_files = 0;
  bool every_byte = false;  ///< Otherwise only structure and checksums could be checked.
  bool repairable = false;  ///< The bad files are on record for datagen.
  /// Files that are not supported, or that this user may not read. They are not bad, and never on record.
  uint64_t unchecked_files = 0;
  Error first_unchecked;  ///< Why the first of those could not be checked.
};

/// Checks every file in the dataset's folder, on all ranks, past this host's cache. Rank 0 gets the totals,
/// and `report` is called there now and then with the share that is done and one line for each new file that
/// is bad or unchecked, or for folders that are passed over. `one_pass` says how to read files whose bytes
/// are not known.
Verified verify(Cluster& cluster, Storage& storage, const Dataset& dataset, bool one_pass,
                const std::function<void(double, const Strings&)>& report);

}  // namespace feedbench

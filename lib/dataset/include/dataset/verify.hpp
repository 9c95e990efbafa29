#pragma once

#include <functional>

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
};

/// Checks every file in the dataset's folder, on all ranks, past this host's cache. Rank 0 gets the totals,
/// and `report` is called there now and then with the share that is done and one line for each new bad file.
/// `one_pass` says how to read files whose bytes are not known.
Verified verify(Cluster& cluster, Storage& storage, const Dataset& dataset, bool one_pass,
                const std::function<void(double, const Strings&)>& report);

}  // namespace feedbench

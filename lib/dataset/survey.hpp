#pragma once

#include <vector>

#include "dataset/dataset.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// Files in a folder that share a prefix, a total and a format.
struct FoundSet {
  FileSet files;
  uint64_t present = 0;
  uint64_t lowest_index = UINT64_MAX;
};

/// The set of a split's listing that suits the workload best, if there is any.
std::optional<FoundSet> best_set(const Dataset& dataset, Storage& storage, Split split);

/// Streams the listing of one split once, keeping only counts. Names outside the pattern are passed over.
/// `visit`, if given, gets the path of each other.
std::vector<FoundSet> survey(Storage& storage, const std::string& split_folder,
                             const std::function<void(const std::string&)>& visit = {});

}  // namespace feedbench

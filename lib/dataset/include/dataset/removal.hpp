#pragma once

#include "cluster/cluster.hpp"
#include "dataset/manifest.hpp"
#include "storage/removable.hpp"

namespace feedbench {

/// Collective. Reads the manifest in `folder`, and returns the dataset that it describes, whatever its state.
/// Once the manifest says "incomplete", all ranks call `await_mark`, which may be collective, before they
/// look for that mark. The first three arguments must outlive the result.
std::unique_ptr<Removable> removable_dataset(Cluster& cluster, Storage& storage, const Formats& formats,
                                             const std::string& folder,
                                             std::function<void(const Manifest&)> await_mark);

}  // namespace feedbench

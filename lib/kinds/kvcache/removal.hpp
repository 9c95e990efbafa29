#pragma once

#include "bench/context.hpp"
#include "storage/removable.hpp"

namespace feedbench::kvcache {

/// As `KindFiles::find`, for the caches that runs have kept or that killed jobs have left. Each host finds
/// those on its own disks too.
std::unique_ptr<Removable> removable_caches(RankContext& context, const std::string& key);

}  // namespace feedbench::kvcache

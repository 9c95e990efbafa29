#pragma once

#include "bench/context.hpp"

namespace feedbench {

/// Tries what a job will do in a `folder` that `key` names, through that key's `storage`: it writes a
/// small file and removes it. Rank 0 also publishes and replaces a record. A job that only checks makes no
/// folder, and tries the nearest one that exists. Throws what the storage throws, or `kUnsupported` for a
/// mount that deletes nothing, where one file stays. So let rank 0 go first. Not collective.
void try_writes(const RankContext& context, const std::string& key, std::string folder, Storage& storage);

}  // namespace feedbench

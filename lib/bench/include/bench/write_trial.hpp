#pragma once

#include "bench/context.hpp"

namespace feedbench {

/// Tries what a job will do in a `folder` that `key` names, through that key's `storage`: it writes a
/// small file and removes it. Rank 0 also publishes and replaces a record. A job that only checks makes no
/// folder, and tries the nearest one that exists. Throws what the storage throws, or `kUnsupported` for a
/// mount that deletes nothing, where one file stays. So let rank 0 go first. Not collective.
void try_writes(const RankContext& context, const std::string& key, std::string folder, Storage& storage);

/// Whether a file can be extended and written in place in the folder that `key` names, whose back end has the
/// trait `writes_in_place`. It tries that with a small file, as `try_writes` does. Not collective.
bool can_write_in_place(RankContext& context, const std::string& key);

}  // namespace feedbench

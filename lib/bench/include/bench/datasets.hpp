#pragma once

// What the kinds that work on a dataset share.

#include "bench/context.hpp"
#include "dataset/dataset.hpp"

namespace feedbench {

/// The keys of a dataset and of its reader.
Keys dataset_keys();

/// `Kind::resolve` for a kind that works on a dataset. It makes the data folder the one that the job
/// measures, and chooses the loader model. Throws a usage error for settings that cannot be right.
///
/// Where the key lists several mounts, `Dataset::folder` is on each rank that rank's own. Files that another
/// rank has found must go through `Dataset::in_own_folder`.
void resolve_dataset(Resolver& resolver);

/// This rank's storage of the data folder. Storage that is not persistent has the dataset from the start, as
/// if it had been generated. Not collective.
MeteredStorage& dataset_storage(RankContext& context, const Dataset& dataset);

/// For rank 0 alone. Shows the progress of a pass over all files that began at `start`, as "ACTION: 40% after
/// 3 s". `share` is the part that is done, from 0 to 1.
void show_share_done(const RankContext& context, std::string_view action, double share, Instant start);

}  // namespace feedbench

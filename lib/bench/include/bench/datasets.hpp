#pragma once

// What the kinds that work on a dataset share.

#include "bench/context.hpp"
#include "dataset/dataset.hpp"

namespace feedbench {

/// The keys of a dataset and of its reader.
Keys dataset_keys();

/// For `Kind::resolve`: makes the data folder the one that the job measures, and settles the loader model.
void resolve_dataset(Resolver& resolver);

/// The storage of the data folder. Where it is not persistent, the dataset is there from the start.
MeteredStorage& dataset_storage(RankContext& context, const Dataset& dataset);

/// On rank 0: the progress line of a pass over all files, of which `share` is done.
void show_share_done(const RankContext& context, std::string_view action, double share, Instant start);

}  // namespace feedbench

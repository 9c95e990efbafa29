#pragma once

// --explain: reading flat out for a few seconds after the last epoch, first with the job's reader threads and
// then with twice as many. The two rates show whether more requests in flight get more out of the storage.

#include "bench/context.hpp"
#include "dataset/catalog.hpp"
#include "epoch.hpp"
#include "training.hpp"

namespace feedbench {

/// Of a probe: the seconds after which it began no more reads.
constexpr const char* kProbeSecondsCounter = "probe_seconds";

/// Collective. Posts both probes, unless the epochs leave nothing to explain. A failure of the probes is a
/// warning, since the result is complete without them. `epochs` are rank 0's.
void probe_storage(RankContext& context, const Training& training, const Training& with_more_threads,
                   const Catalog& catalog, const std::vector<EpochPace>& epochs);

}  // namespace feedbench

#pragma once

// The probes of --explain. A probe is an extra measurement of the storage after the last epoch, in which the
// ranks read as fast as they can for a few seconds. The first probe has the job's reader threads, and the
// second has twice as many. Their rates show whether more requests in flight get more out of the storage.

#include "bench/context.hpp"
#include "dataset/catalog.hpp"
#include "epoch.hpp"
#include "training.hpp"

namespace feedbench {

/// The counter of a probe's phase with the files that were set aside for the probes of all ranks.
constexpr const char* kProbeFilesCounter = "probe_files";

/// A counter of a probe's phase: the seconds after which the probe began no more reads.
constexpr const char* kProbeSecondsCounter = "probe_seconds";

/// Collective. Runs both probes and posts their phases, unless AU met its target or no epoch waited for data.
/// A probe that fails is only a warning, since the result is complete without it. `epochs` must not be empty,
/// and only rank 0's are used.
void probe_storage(RankContext& context, const Training& training, const Training& with_more_threads,
                   const Catalog& catalog, const std::vector<EpochResult>& epochs);

}  // namespace feedbench

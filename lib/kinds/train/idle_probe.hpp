#pragma once

// The probe that ends a flat-out run. Under full load a read's latency is mostly its wait in a queue, which
// follows from the bandwidth. Only a read that has the storage to itself shows the storage's own latency.

#include "bench/context.hpp"
#include "dataset/catalog.hpp"
#include "training.hpp"

namespace feedbench {

/// The name of the probe's phase, and of its entry in `Phase::latencies`.
constexpr const char* kIdleProbePhase = "idle probe";

/// Collective. Rank 0 reads small blocks at random places of the training files, one at a time, and posts the
/// phase. Throws on all ranks if a read fails or a stop signal comes.
void probe_idle_latency(RankContext& context, const Training& training, const FileSet& files);

}  // namespace feedbench

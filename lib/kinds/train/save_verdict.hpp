#pragma once

// What saves in the background have cost a run. All of it is pure.

#include "verdict.hpp"

namespace feedbench {

/// For a run that lost too much time outside its steps: whether that was to saves that overran, to the last
/// save, or to the snapshots. `lost_share` is that part of the run's time, from 0 to 1. The evidence is left
/// empty.
TrainingVerdict background_stall_verdict(const TrainingEvidence& evidence, double lost_share);

/// Blames the saves for slow reads, if the steps met `target`, in percent, between saves and missed it during
/// them.
std::optional<TrainingVerdict> shared_link_verdict(const TrainingEvidence& evidence, double target);

/// A sentence on how much slower the reads were during saves. Empty if they were not clearly so.
std::string slowed_reads_sentence(const TrainingEvidence& evidence);

}  // namespace feedbench

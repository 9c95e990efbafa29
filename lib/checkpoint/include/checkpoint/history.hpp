#pragma once

// The phases that checkpoints post, and what summaries say of them.

#include "checkpoint/settings.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {

/// The subject of each is the checkpoint's name.
constexpr const char* kSavePhase = "save";
constexpr const char* kLoadPhase = "load";
constexpr const char* kDeletePhase = "delete";
/// Of a save or a load: the size of the checkpoint.
constexpr const char* kCheckpointBytesCounter = "checkpoint_bytes";

/// A run's saves and loads.
CheckpointHistory checkpoint_history(const CheckpointSettings& settings, const Run& run);
/// Names the longest save, and the longest load, if it took several times as long as the shortest.
Strings warnings_of_slow_transfers(const CheckpointHistory& history);
/// "Saved NAME: …", for a save or a load that has just ended. The run needs no phases.
std::string transfer_line(const Phase& phase, const Run& run);

}  // namespace feedbench

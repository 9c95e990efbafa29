#pragma once

// The phases that checkpoints post, and what summaries say of them. Each phase's subject is the checkpoint's
// name. A transfer is a save or a load. All functions here are pure.

#include "checkpoint/settings.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {

/// The phase in which all ranks write one checkpoint.
constexpr const char* kSavePhase = "save";
/// The phase in which all ranks read one checkpoint.
constexpr const char* kLoadPhase = "load";
/// The phase in which all ranks remove one checkpoint's files, to replace it or to free its space.
constexpr const char* kDeletePhase = "delete";
/// The counter of a save or a load that has the size of the whole checkpoint.
constexpr const char* kCheckpointBytesCounter = "checkpoint_bytes";
/// The counter of a load, from a job of another size, that has the ranks of that job.
constexpr const char* kSavedRanksCounter = "saved_ranks";
/// The counters of a save in training, which become its `SaveCost`.
constexpr const char* kStallCounter = "stall_seconds";
constexpr const char* kDrainCounter = "drain_seconds";

/// A run's finished saves and loads, in order. The time of the hook script is left for the caller to set.
CheckpointHistory checkpoint_history(const CheckpointSettings& settings, const Run& run);

/// A warning for the longest save, and one for the longest load, if it took several times as long as the
/// shortest and also seconds longer.
Strings warnings_of_slow_transfers(const CheckpointHistory& history);

/// The line "Saved NAME: …" or "Loaded NAME: …" for a transfer that has just ended. `run` only has to say
/// what the hosts and the storage are, and needs no phases.
std::string describe_transfer(const Phase& phase, const Run& run);

}  // namespace feedbench

#pragma once

// The result of a load: from its phase to its figures, and from a stored summary to those figures again.

#include "bench/kind.hpp"
#include "settings.hpp"

namespace feedbench::model_load {

/// The phase of a load. It has a part for each rank, in the order of the ranks, which is named by the number
/// of the rank's replica and lasts until the rank has read all that it needs.
constexpr const char* kModelLoadPhase = "model_load";

// The counters of that phase.
constexpr const char* kTensorsCounter = "tensors";
constexpr const char* kTensorBytesCounter = "tensor_bytes";
constexpr const char* kWeightFilesCounter = "weight_files";
constexpr const char* kComparedCounter = "compared";  ///< 1 if the bytes were compared with datagen's.
/// The time spent comparing, as a mean over a rank's threads, and summed over ranks.
constexpr const char* kComparingSecondsCounter = "comparing_seconds";

/// The key of the figure for the MiB a second that the storage had to deliver.
constexpr const char* kUnsharedRateFigure = "unshared_MiB_per_second";

/// `Benchmark::summarize` for a load.
Summary summarize_load(const Run& run, const LoadSettings& settings);

/// `Kind::audit` for a load: computes the figures again from the time of each rank.
Audit audit_load(const Job& job, const Registry& registry, const std::string& folder);

}  // namespace feedbench::model_load

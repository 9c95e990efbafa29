#pragma once

#include "report/stored.hpp"

namespace feedbench {

/// The figure with the size of the model that a run has loaded. Its settings need not tell that.
constexpr const char* kModelBytesFigure = "model_bytes";

/// What a job's results folder turned out to hold.
enum class FolderContents : uint8_t {
  kRun,            ///< A complete run of a benchmark.
  kGenerationLog,  ///< A job that only prepared data, and has nothing to report.
};

/// Fills `run`, whose `folder` and `name` must be set, from the files in its folder. It leaves `start` and
/// `end` alone, and takes a final "/HOSTNAME" off the name.
///
/// Throws the reason why the run cannot be reported. `run` then holds whatever could be read.
FolderContents read_run(const Registry& registry, StoredRun& run);

}  // namespace feedbench

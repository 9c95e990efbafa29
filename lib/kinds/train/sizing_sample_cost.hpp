#pragma once

#include "kinds/train/demand.hpp"
#include "training.hpp"

namespace feedbench {

/// The mean bytes on disk of a file in a large dataset of this kind, whatever number of files the workload
/// has.
double typical_file_bytes(const Dataset& dataset);

/// Counts the calls that the job's own loader and format make on one file of the mean size, which lies on
/// simulated storage. So no format needs a formula of its own. Where such a file cannot be made, or would
/// take long to make, the cost is estimated. The dataset must have files. `keeps_files` says that each worker
/// keeps its files for the epoch.
SampleCost cost_of_sample(const Training& training, uint64_t ranks, bool keeps_files);

}  // namespace feedbench

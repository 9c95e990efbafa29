#pragma once

#include "bench/assessment.hpp"

namespace feedbench {

/// What the size of a valid dataset depends on, besides the clients.
struct TrainingShape {
  uint64_t files = 0;  ///< Those that the run has.
  uint64_t samples_per_file = 0;
  double record_length = 0;
  uint64_t batch_size = 0;
  uint64_t step_limit = 0;  ///< 0 is none.
  double step_seconds = 0;
  uint64_t epochs = 0;
};

/// The smallest dataset that the MLPerf Storage rules accept.
struct DatasetSize {
  uint64_t files = 0;
  uint64_t gib = 0;
  uint64_t minutes = 0;        ///< For all epochs, when storage keeps up.
  bool set_by_memory = false;  ///< Otherwise the number of steps sets it.
};

/// Enough for 500 steps an epoch, and five times `client_memory_gib`, the memory of all hosts together.
/// Throws a usage error past the limit on datasets.
DatasetSize required_dataset(const TrainingShape& shape, uint64_t accelerators, double client_memory_gib);

/// Whether the run has that many files.
RuleCheck check_dataset_size(const TrainingShape& shape, const Clients& clients);

}  // namespace feedbench

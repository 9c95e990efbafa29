#pragma once

#include <cstdint>

#include "config/workload.hpp"

namespace feedbench {

/// The smallest dataset that the MLPerf Storage rules accept.
struct DatasetSize {
  uint64_t files = 0;
  uint64_t gib = 0;
  uint64_t minutes = 0;        ///< For all epochs, when storage keeps up.
  bool set_by_memory = false;  ///< Otherwise the number of steps sets it.
};

/// Enough for 500 steps an epoch, and five times `client_memory_gib`, the memory of all hosts together.
DatasetSize required_dataset(const Workload& workload, uint64_t accelerators, double client_memory_gib);

}  // namespace feedbench

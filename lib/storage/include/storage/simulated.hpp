#pragma once

#include "storage/storage.hpp"

namespace feedbench {

struct SimulatedOptions {
  double bytes_per_second = 0;  ///< Shared by all reads and writes through this object. 0 is no limit.
  double read_latency = 0;
  double open_latency = 0;
  /// The file at a path, or nothing. Called from many threads.
  std::function<std::optional<FileImage>(const std::string& path)> files;
};

/// Storage whose speed is a matter of arithmetic. It lists nothing, and discards what is written.
std::unique_ptr<Storage> simulated_storage(SimulatedOptions options);

}  // namespace feedbench

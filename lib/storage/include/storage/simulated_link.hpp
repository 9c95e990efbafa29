#pragma once

#include <atomic>
#include <cstdint>

namespace feedbench {

/// The queue in which the transfers of simulated storage wait. Storages with the same queue slow each other.
struct SimulatedLink {
  /// When the last transfer in the queue ends, in ticks of `Clock`. It starts as 0, and must outlive the
  /// storage. Null gives the storage a queue of its own.
  std::atomic<int64_t>* free_at = nullptr;
  double share = 1;  ///< The part of the job's bandwidth that this queue has.
};

}  // namespace feedbench

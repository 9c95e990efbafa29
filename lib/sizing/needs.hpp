#pragma once

// From a job's demand to the figures by which storage and networks are bought.

#include "base/json_fwd.hpp"
#include "job.hpp"

namespace feedbench {

/// The rates of the whole job, or of its busiest host. All are per second, and 0 for what the job does not
/// do.
struct NeededRates {
  uint64_t accelerators = 0;
  double read_bytes = 0;            ///< At an AU of 100%.
  double read_bytes_at_target = 0;  ///< At the least AU that passes.
  double opens = 0;                 ///< At an AU of 100%.
  double reads = 0;                 ///< Likewise.
  double write_bytes = 0;           ///< While a save is written.
  double writes = 0;                ///< Likewise.
  double mean_write_bytes = 0;      ///< Over the saves and the time between them.
  double peak_bytes = 0;            ///< Of reads and writes together.

  /// What the busier direction of a link carries.
  [[nodiscard]] double link_bytes() const { return std::max(read_bytes, write_bytes); }
};

struct StorageNeeds {
  uint64_t checkpoints_kept = 0;  ///< Besides the one that is being written.
  double checkpoint_bytes = 0;    ///< Of all those together, and that one.
  double capacity_bytes = 0;      ///< With the dataset.
  NeededRates job;
  NeededRates host;
  double restart_seconds = 0;  ///< To load a checkpoint at the job's `link_bytes`.
};

StorageNeeds needs_of(const SizedJob& sized);

/// Adds what the needs rest on, and what may make them wrong.
void remark_on_needs(const SizingRequest& request, const SizedJob& sized, const StorageNeeds& needs,
                     SizingRemarks& remarks);

/// Lines for people: the job, the capacity, and a table of the rates.
std::string needs_text(const SizedJob& sized, const StorageNeeds& needs);
/// The same as a JSON object.
Json needs_json(const SizedJob& sized, const StorageNeeds& needs);

}  // namespace feedbench

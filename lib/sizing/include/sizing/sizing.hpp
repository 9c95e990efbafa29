#pragma once

// The storage that a training job of any size needs, and how many of a measured system that is.
// docs/sizing.md has the formulas. To follow the work:
//
//   SizingRequest -> job.hpp (the job, with what is assumed of it) -> Demand (kinds/train/demand.hpp)
//                 -> needs.hpp (capacity, rates and links) -> measured.hpp, multiples.hpp -> text and JSON

#include "report/report.hpp"

namespace feedbench {

/// What `datasize` was asked.
struct SizingRequest {
  Settings settings;      ///< Of a workload that trains or only saves, with its overrides.
  bool has_steps = true;  ///< False for a workload of checkpoints alone.
  uint64_t accelerators = 0;
  uint64_t hosts = 0;             ///< 0 leaves their number to be assumed.
  double host_memory_gib = 0;     ///< 0 if it is not known.
  double dataset_bytes = 0;       ///< On disk. 0 takes the workload's own files.
  std::optional<Settings> model;  ///< The workload whose model is saved, in place of the job's own.
  double interval_seconds = 0;    ///< From one save to the next. 0 takes the workload's own schedule.
  Strings measured;               ///< Paths of results: folders, summary.json or find-max.json.
};

/// The bytes of a size such as "40TB" or "1.5 PiB", from 1 to 10^18. Throws a usage error whose cause goes on
/// from the flag and its value.
double parse_capacity(std::string_view text);

/// Works out the answer. It reads the measured results, and touches no other storage and no host. Throws a
/// usage error for a job that cannot be sized, and for a result that gives no figure.
Printed size_storage(const Registry& registry, const SizingRequest& request);

}  // namespace feedbench

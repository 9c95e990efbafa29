#pragma once

// What a training job of any size asks of storage in its steady state, worked out without running it.
// docs/sizing.md has the formulas. Nothing here touches storage or a host.

#include <optional>

#include "bench/registry.hpp"

namespace feedbench {

/// What one sample costs on storage, as the mean over an epoch.
struct SampleCost {
  double bytes = 0;
  double opens = 0;
  double reads = 0;
  /// True if the job's loader has been run on a file in memory. Otherwise the figures are an estimate.
  bool is_counted = false;
};

/// The reads of accelerators that never wait.
struct ReadDemand {
  double samples_per_second = 0;  ///< Of one accelerator.
  double au_target = 0;           ///< As a fraction of 1.
  double record_bytes = 0;        ///< Of a sample, as the workload states them.
  /// Its bytes are `record_bytes`, as in --dry-run, unless the loader reads clearly more or less.
  SampleCost sample;
  uint64_t files = 0;
  double epoch_steps = 0;  ///< Below 1 where the dataset is too small for the accelerators.
  bool is_mapped = false;  ///< The files are mapped, so a read is a page fault.
};

/// The checkpoints of a job that goes on for many saves.
struct SaveDemand {
  uint64_t bytes = 0;        ///< Of one checkpoint.
  uint64_t host_bytes = 0;   ///< Of the host that writes most.
  double restart_bytes = 0;  ///< About what all ranks read to load one. Several may read the same parts.
  uint64_t keep_last = 0;    ///< 0 keeps all.
  bool in_background = false;
  double goodput_target = 0;    ///< As a fraction of 1. It is that of AU for a job that has none.
  double training_seconds = 0;  ///< From one save to the next, in whole steps.
  double snapshot_seconds = 0;  ///< For which a save in the background stops the accelerators.
  double save_seconds = 0;      ///< The longest that writing a save may take for that goodput. Above 0.
};

/// All that a job asks of storage.
struct Demand {
  double dataset_bytes = 0;         ///< On disk.
  std::optional<ReadDemand> reads;  ///< Nothing for a job that reads no files.
  std::optional<SaveDemand> saves;  ///< Nothing for a job that saves no checkpoints.
};

/// What a job's keys do not say.
struct DemandQuestion {
  Scale scale;
  double dataset_bytes = 0;  ///< On disk. 0 takes the workload's own files.
  bool has_steps = true;     ///< False for a workload of checkpoints alone, which needs an interval.
};

/// The demand of a job of the kind `train`. It may take some seconds for a compressed format. Throws a usage
/// error when the job has no compute time, the dataset is smaller than a sample, the ranks do not fit the
/// model, or no rate of writes meets the target.
Demand demand_of(const Job& job, const Registry& registry, const DemandQuestion& question);

}  // namespace feedbench

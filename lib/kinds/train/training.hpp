#pragma once

#include "bench/registry.hpp"
#include "checkpoint/settings.hpp"
#include "mlperf/datasize.hpp"
#include "mlperf/dlio_files.hpp"
#include "mlperf/dlio_keys.hpp"
#include "schedule.hpp"

namespace feedbench {

/// The keys of the training loop itself.
struct TrainSettings {
  std::string model;
  double au_target = 0;  ///< A share of 1.
  uint64_t epochs = 0;
  TimeModel computation_time;
  uint64_t step_limit = 0;  ///< 0 is no limit.
  uint64_t seed = 0;
  bool seed_changes = false;
  TimeModel evaluation_time;
  uint64_t evaluate_after_epoch = 0;
  uint64_t epochs_between_evaluations = 0;
  Excluded excluded;

  Keys keys();
};

/// All the settings of a training job, and the arithmetic that follows from them.
struct Training {
  TrainSettings train;
  Workflow workflow;
  Dataset dataset;
  ReaderSettings reader;
  StorageSettings storage;
  BackendTraits traits;  ///< Of the dataset's back end.
  std::unique_ptr<LoaderModel> loader;
  CheckpointSettings checkpoint;
  SaveSchedule schedule;
  bool explains = false;  ///< --explain

  /// Throws a usage error for settings that cannot be right. The registry must outlive the result.
  static Training of(const Job& job, const Registry& registry);

  /// The same job with twice the reader threads, as far as the limit on those allows.
  static Training with_more_threads(const Job& job, const Registry& registry);

  /// Whether nothing but the readers sets the pace, so that there is no AU.
  [[nodiscard]] bool is_throughput_test() const { return train.computation_time.expected() == 0; }
  /// Whether the dataset's files lie on storage before the job begins.
  [[nodiscard]] bool has_files() const { return dataset.has_files() && traits.persistent; }
  [[nodiscard]] Pass pass(Split split, uint64_t ranks) const;
  /// `run_seed` serves the shuffles that are set to "random".
  [[nodiscard]] Shuffle shuffle(uint64_t epoch, uint64_t run_seed) const;
  [[nodiscard]] bool evaluates_after(uint64_t epoch) const;
  /// The names of all checkpoints that the job saves, in order.
  [[nodiscard]] Strings planned_saves(uint64_t ranks) const;

  /// What each rank's readers need of their host.
  [[nodiscard]] Needs needs(uint64_t ranks) const;
  [[nodiscard]] TrainingShape shape() const;
  [[nodiscard]] StepCounting counting() const;
  /// With the record length that a run has measured, where it has.
  [[nodiscard]] StatedWorkload stated(const DatasetFacts& facts) const;
};

}  // namespace feedbench

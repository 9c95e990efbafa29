#pragma once

// The typed settings of a training job. kinds/train.hpp defines step, block, epoch and AU.

#include "bench/registry.hpp"
#include "checkpoint/settings.hpp"
#include "mlperf/datasize.hpp"
#include "mlperf/dlio_files.hpp"
#include "mlperf/dlio_keys.hpp"
#include "schedule.hpp"

namespace feedbench {

/// The limit of train.epochs, and the epochs of a job that only its duration ends.
constexpr uint64_t kMostEpochs = 1'000'000;

/// The keys of the training loop itself.
struct TrainSettings {
  std::string model;          ///< The workload's name in results.
  double au_target = 0;       ///< The least AU that passes, as a fraction of 1.
  double goodput_target = 0;  ///< Likewise for goodput, which is then the goal. 0 leaves AU the goal.
  uint64_t epochs = 0;
  TimeModel computation_time;         ///< Of one training step.
  uint64_t step_limit = 0;            ///< The most steps in each epoch; 0 is no limit.
  uint64_t seed = 0;                  ///< For the shuffles, and for times that are drawn from a distribution.
  bool seed_changes = false;          ///< Whether each epoch has a shuffle of its own.
  TimeModel evaluation_time;          ///< The compute time of one evaluation step.
  uint64_t evaluate_after_epoch = 0;  ///< The first epoch that an evaluation follows.
  uint64_t epochs_between_evaluations = 0;  ///< 0 counts as 1.
  Excluded excluded;                        ///< The steps at each end of an epoch that AU leaves out.

  /// The workload keys that fill these members. They refer to this object.
  Keys keys();

  /// `au_target` in the unit in which AU is measured.
  [[nodiscard]] double au_target_percent() const { return 100 * au_target; }
  /// AU needs one step besides those that it leaves out.
  [[nodiscard]] uint64_t fewest_steps_for_au() const { return excluded.start + excluded.end + 1; }
};

/// All the settings of a training job, and the arithmetic that follows from them. Every method is pure. Each
/// of the job's `Benchmark` objects makes its own, on a rank and in the result writer alike.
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
  SavesInTraining saves;
  double duration_seconds = 0;  ///< 0 for a job that only its epochs end.
  /// Whether the job measures the ceiling. Its steps and its readers then take no time of their own.
  bool is_flat_out = false;
  double paced_step_seconds = 0;  ///< The mean compute time that the workload states, even when flat out.
  bool explains = false;          ///< Whether --explain was given.
  std::string edition;            ///< Of the rules, if one was named or recognized.

  /// Reads the settings from a job. Throws a usage error for settings that cannot be right. The registry must
  /// outlive the result. What `facts` say of the dataset's files replaces what the workload says.
  static Training of(const Job& job, const Registry& registry, const DatasetFacts& facts = {});

  /// Like `of`, but with twice the job's reader threads: at least 2, and at most `kMostReadThreads`. The
  /// second probe of --explain reads with these settings.
  static Training with_more_threads(const Job& job, const Registry& registry, const DatasetFacts& facts = {});

  /// Whether the steps have no compute time. The readers alone then set the pace, and there is no AU.
  [[nodiscard]] bool is_throughput_test() const { return train.computation_time.expected() == 0; }

  /// Whether the job's goal is goodput, and not AU.
  [[nodiscard]] bool seeks_goodput() const { return train.goodput_target > 0 && !is_throughput_test(); }

  /// Whether the dataset has files that lie on storage, which synthetic data and simulated storage have not.
  [[nodiscard]] bool has_stored_files() const { return dataset.has_files() && traits.persistent; }

  /// Whether the numbers of files or samples that count are found only when the job starts.
  [[nodiscard]] bool may_find_other_counts() const;

  /// The steps and samples of one epoch (`kTrain`) or one evaluation (`kValid`) on `ranks` ranks.
  [[nodiscard]] Pass pass(Split split, uint64_t ranks) const;

  /// The seeds of an epoch's order of files and samples, which are the same on every rank. A shuffle that is
  /// set to "random" takes `run_seed` in place of the workload's seed.
  [[nodiscard]] Shuffle shuffle(uint64_t epoch, uint64_t run_seed) const;

  /// Whether an evaluation follows that epoch, counted from 1.
  [[nodiscard]] bool evaluates_after(uint64_t epoch) const;

  /// Whether only its duration ends the job.
  [[nodiscard]] bool is_open_ended() const { return duration_seconds > 0 && train.epochs == kMostEpochs; }
  /// Such as "Epoch 2/5", or "Epoch 2" where a duration decides how many there are.
  [[nodiscard]] std::string epoch_title(uint64_t epoch) const;
  /// Whether nothing but the storage's speed decides how many steps the run has.
  [[nodiscard]] bool has_open_number_of_steps() const { return is_throughput_test() && is_open_ended(); }
  /// The steps of the whole run, if no step waits. Where their number is open, they are enough for all
  /// the checkpoints that the job can have at once.
  [[nodiscard]] double planned_steps(uint64_t ranks) const;
  /// For each save of those steps, the number of steps of the whole run before it. A run that waits makes its
  /// saves by time at other steps. Throws a usage error for over a million.
  [[nodiscard]] std::vector<uint64_t> planned_save_steps(uint64_t ranks) const;
  /// The names of those checkpoints.
  [[nodiscard]] Strings planned_saves(uint64_t ranks) const;
  /// Whether the job has a checkpoint folder, to save in or to restart from.
  [[nodiscard]] bool uses_checkpoints() const { return workflow.checkpoint || saves.restarts; }
  /// What each rank's readers need of their host.
  [[nodiscard]] Needs needs(uint64_t ranks) const;

  /// The settings from which MLPerf Storage's rules work out the size of the dataset.
  [[nodiscard]] TrainingShape shape() const;

  /// The settings that turn step records into AU and rates.
  [[nodiscard]] StepCounting counting() const;

  /// The workload as DLIO's result files state it. What a run has counted and measured, in `facts`, replaces
  /// what was configured.
  [[nodiscard]] StatedWorkload stated(const DatasetFacts& facts) const;
};

}  // namespace feedbench

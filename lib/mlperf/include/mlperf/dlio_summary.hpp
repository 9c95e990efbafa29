#pragma once

// Training and checkpoints as DLIO's summary.json has them, which is what MLPerf Storage's tools read.
// mlperf/dlio_keys.hpp says what DLIO is. Its keys say MB and GB, but their values are MiB and GiB.
//
// AU is accelerator utilization: the percentage of the time in which an accelerator computes, and does not
// wait. Nothing here touches a file.

#include <algorithm>

#include "base/json_fwd.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// The name of the kind that trains. DLIO's summaries name no kind, and get one of these three when read.
constexpr const char* kTrainKind = "train";
/// The name of the kind that saves and loads checkpoints without training.
constexpr const char* kCheckpointKind = "checkpoint";
/// The name of the kind that writes a dataset.
constexpr const char* kDatagenKind = "datagen";

// The figures that MLPerf's reports are made of. They have the keys of DLIO's `metric` object.

/// The mean of the epochs' AU, in percent.
constexpr const char* kAuFigure = "train_au_mean_percentage";
/// The mean of the epochs' samples per second, for all ranks together.
constexpr const char* kSampleRateFigure = "train_throughput_mean_samples_per_second";
/// The rate of samples times the record length, in MiB/s. It is derived, and not measured on storage.
constexpr const char* kDerivedRateFigure = "train_io_mean_MB_per_second";
/// The mean of the saves' rates, in GiB/s.
constexpr const char* kSaveRateFigure = "save_checkpoint_io_mean_GB_per_second";
/// The mean of the loads' rates, in GiB/s.
constexpr const char* kLoadRateFigure = "load_checkpoint_io_mean_GB_per_second";
/// The mean seconds of a save.
constexpr const char* kSaveTimeFigure = "save_checkpoint_duration_mean_seconds";
/// The mean seconds of a load.
constexpr const char* kLoadTimeFigure = "load_checkpoint_duration_mean_seconds";
/// The size of one checkpoint, in GiB.
constexpr const char* kCheckpointSizeFigure = "checkpoint_size_GB";

// Figures that DLIO does not have.

/// Compute time over wall time with the saves, in percent.
constexpr const char* kGoodputFigure = "goodput_percentage";
/// From the start of the load until the first step.
constexpr const char* kRestartFigure = "restart_seconds";

/// What `kGoodputFigure` rests on. docs/goodput.md says where the wall time begins and ends.
struct Goodput {
  double compute_seconds = 0;  ///< The mean over ranks.
  double wall_seconds = 0;
  double final_drain_seconds =
      0;  ///< The part of the wall time that lies after the last step of background saves.

  /// Only the drift between hosts' clocks can put compute time above wall time.
  [[nodiscard]] double percent() const { return std::min(100.0, 100 * compute_seconds / wall_seconds); }
};

/// The goal of training: a mean AU of at least `percent`.
Goal au_goal(double percent);

/// The metrics of training or of evaluation, over a run's epochs. In the means, a partial epoch counts by its
/// share of the steps.
struct StepMetrics {
  std::vector<double> au;                  ///< Of each epoch, in percent.
  std::vector<double> samples_per_second;  ///< Of each epoch, for all ranks together.
  Spread au_spread;                        ///< The mean and deviation of `au`.
  Spread rate;                             ///< The mean and deviation of `samples_per_second`.
  Spread derived_mib_per_second;           ///< The rate times the record length.
  double whole_au = 0;                     ///< The mean AU, in percent, when no step is excluded.
  double steady_rate = 0;                  ///< The mean samples per second without the excluded steps.
  bool meets_target = false;               ///< Stored as "success" or "fail".
};

/// What a save has cost training.
struct SaveCost {
  /// For how long the accelerators stood still at this save, with any wait for the save before it.
  double stall_seconds = 0;
  /// From the end of the copy to host memory, or the start of a blocking save, until the save was complete.
  double drain_seconds = 0;
};

/// A finished save or load of one checkpoint, by all ranks.
struct Transfer {
  Period period;  ///< Its name is the checkpoint's.
  uint64_t bytes = 0;
  int slowest_rank = 0;
  /// For a load: whether a client's cache, and not storage, served it. Nothing where that cannot be told.
  std::optional<bool> cached;
  uint64_t bytes_read = 0;       ///< For a load. It exceeds `bytes` where several ranks read the same parts.
  uint64_t saved_ranks = 0;      ///< For a load: the ranks that saved it, if this job has another number.
  std::optional<SaveCost> cost;  ///< For a save in training.

  /// The bytes over the time of the whole period.
  [[nodiscard]] double gib_per_second() const;
};

/// What a run has saved and loaded, in order.
struct CheckpointHistory {
  std::string mode;    ///< The value of `checkpoint.mode`, as it is stored.
  bool fsync = false;  ///< The value of `checkpoint.fsync`.
  std::vector<Transfer> saves;
  std::vector<Transfer> loads;
  std::optional<double> hook_seconds;  ///< The time of the hook script between saves and loads, if one ran.
};

/// What every summary in DLIO's format says of its workload, even that of a run which does not train.
struct StatedWorkload {
  uint64_t train_files = 0;
  uint64_t eval_files = 0;
  uint64_t samples_per_file = 0;  ///< Where the files differ, their mean rounded up.
  uint64_t unequal_samples = 0;   ///< There, the samples of all training files. Otherwise 0.
  double record_length = 0;       ///< The mean size of a sample, in bytes.
  std::string loader;             ///< The value of `reader.data_loader`.
  bool checksums = false;         ///< Whether what is read is verified.
  double au_target = 0;           ///< From 0 to 1, and not in percent.

  /// Ties the fields to keys that other modules declare, so that a kind which does not read those keys itself
  /// can fill this object. The object must outlive the result.
  Keys keys();
  /// The samples of all training files.
  [[nodiscard]] uint64_t train_samples() const {
    return unequal_samples > 0 ? unequal_samples : train_files * samples_per_file;
  }
  /// The GiB of training samples that a host's ranks read in an epoch, in a job of `all_ranks` ranks.
  [[nodiscard]] double gib_read_by(const HostRanks& host, uint64_t all_ranks) const;
  /// DLIO's `potential_caching`: 1 when what the host reads in an epoch fits in its memory, and else 0.
  [[nodiscard]] int potential_caching(const HostRanks& host, uint64_t all_ranks) const;
};

/// What a kind has measured, for `add_dlio_summary`. A part that the run did not have is left empty or 0.
struct DlioSummary {
  StatedWorkload workload;
  std::optional<StepMetrics> training;
  std::optional<StepMetrics> evaluation;
  uint64_t steps_per_epoch = 0;    ///< Of each rank.
  uint64_t samples_left_over = 0;  ///< The dataset's training samples that an epoch does not use.
  uint64_t samples_read = 0;       ///< In training, by all ranks in all epochs.
  uint64_t partial_steps = 0;      ///< Those of the last epoch, if that was cut short.
  bool too_short = false;          ///< The excluded steps change AU too much for it to be trusted.
  std::optional<CheckpointHistory> checkpoints;
  std::optional<Goodput> goodput;
  std::optional<double> restart_seconds;
};

/// Adds DLIO's figures and series to a summary, replaces its details with DLIO's keys, and ends its closing
/// lines with the [METRIC] block that scripts look for in DLIO's log.
void add_dlio_summary(Summary& summary, const DlioSummary& dlio, const Run& run);

/// What a stored run's configuration says that DLIO's summary does not.
struct StoredConfiguration {
  std::optional<double> au_target;  ///< In percent.
  uint64_t saves = 0;               ///< The number of saves asked for; 0 where it is not known.
  uint64_t loads = 0;               ///< The number of loads asked for; 0 where it is not known.
};

/// What a stored summary says of its dataset. All is 0 or empty for a run that did not train.
struct StoredDataset {
  uint64_t files = 0;  ///< For training.
  uint64_t samples_per_file = 0;
  /// To five digits. Where runs have lost their configurations, only this tells their datasets apart.
  std::string mib_per_sample;
};

/// Completes a summary from the DLIO keys of `document`, its summary.json, which must have the member
/// `metric`. Those keys are all that DLIO and older releases of feedbench wrote. Where `summary` already has
/// a figure, the value of DLIO's key replaces it. Throws the reason why the run cannot be reported, and may
/// then have changed `summary` in part.
StoredDataset read_dlio_summary(const Json& document, const StoredConfiguration& configuration,
                                Summary& summary);

}  // namespace feedbench

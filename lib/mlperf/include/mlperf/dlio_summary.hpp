#pragma once

// Training and checkpoints as DLIO's summary.json has them, which is what MLPerf Storage's tools read.

#include "base/json_fwd.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// The kinds of the results that DLIO writes.
constexpr const char* kTrainKind = "train";
constexpr const char* kCheckpointKind = "checkpoint";
constexpr const char* kDatagenKind = "datagen";

/// The figures that MLPerf's reports are made of. They have the keys of DLIO's `metric` object.
constexpr const char* kAuFigure = "train_au_mean_percentage";
constexpr const char* kSampleRateFigure = "train_throughput_mean_samples_per_second";
constexpr const char* kDerivedRateFigure = "train_io_mean_MB_per_second";
constexpr const char* kSaveRateFigure = "save_checkpoint_io_mean_GB_per_second";
constexpr const char* kLoadRateFigure = "load_checkpoint_io_mean_GB_per_second";
constexpr const char* kSaveTimeFigure = "save_checkpoint_duration_mean_seconds";
constexpr const char* kLoadTimeFigure = "load_checkpoint_duration_mean_seconds";
constexpr const char* kCheckpointSizeFigure = "checkpoint_size_GB";

/// The goal of training: a mean AU of at least so many percent.
Goal au_goal(double percent);

/// The metrics of training or of evaluation, over a run's finished epochs.
struct StepMetrics {
  std::vector<double> au;  ///< By epoch, as is the next.
  std::vector<double> samples_per_second;
  Spread au_spread;
  Spread rate;
  Spread derived_mib_per_second;  ///< The rate times the record length.
  double whole_au = 0;
  double steady_rate = 0;
  bool meets_target = false;
};

/// A finished save or load.
struct Transfer {
  Period period;  ///< With the checkpoint's name.
  uint64_t bytes = 0;
  int slowest_rank = 0;
  std::optional<bool> cached;  ///< Of a load.

  [[nodiscard]] double gib_per_second() const;
};

struct CheckpointHistory {
  std::string mode;
  bool fsync = false;
  std::vector<Transfer> saves;
  std::vector<Transfer> loads;
  std::optional<double> hook_seconds;
};

/// What every such summary says of its workload, even where it does not train.
struct StatedWorkload {
  uint64_t train_files = 0;
  uint64_t eval_files = 0;
  uint64_t samples_per_file = 0;
  double record_length = 0;
  std::string loader;
  bool checksums = false;
  double au_target = 0;  ///< A share of 1.

  /// Ties the members to the keys that others declare, for a kind that does not read those itself.
  Keys keys();
  /// The share of the training files that a host's ranks read in an epoch.
  [[nodiscard]] double gib_on(const HostRanks& host, uint64_t all_ranks) const;
  /// DLIO's `potential_caching`: 1 when that share fits in the host's memory, and else 0.
  [[nodiscard]] int potential_caching(const HostRanks& host, uint64_t all_ranks) const;
};

struct DlioSummary {
  StatedWorkload workload;
  std::optional<StepMetrics> training;
  std::optional<StepMetrics> evaluation;
  uint64_t steps_per_epoch = 0;
  uint64_t samples_left_over = 0;
  uint64_t samples_read = 0;
  bool too_short = false;
  std::optional<CheckpointHistory> checkpoints;
};

/// Gives a summary its figures, series and details, and ends its closing lines with the [METRIC] block.
void add_dlio_summary(Summary& summary, const DlioSummary& dlio, const Run& run);

/// What a stored run's configuration adds to its summary.
struct StoredConfiguration {
  std::optional<double> au_target;  ///< In percent.
  uint64_t saves = 0;               ///< 0 where it is not known.
  uint64_t loads = 0;
};

/// What a stored summary says of its dataset. All is 0 or empty for one that did not train.
struct StoredDataset {
  uint64_t files = 0;
  uint64_t samples_per_file = 0;
  /// To five digits. It is all that tells the datasets of runs apart whose configurations are lost.
  std::string mib_per_sample;
};

/// Completes a summary from the DLIO keys of its document, which are all that DLIO and older releases wrote.
/// Where both have a figure, DLIO's key counts. Throws the reason why the run cannot be reported.
StoredDataset read_dlio_summary(const Json& document, const StoredConfiguration& configuration,
                                Summary& summary);

}  // namespace feedbench

#pragma once

// An audit computes a stored summary's figures again from the other files in its results folder, to find
// figures that were edited or damaged. `bundle --check` runs the audits.
//
// Each function reads the summary.json in `folder`, changes nothing, and returns the disagreements as faults.
// It throws, with an `Error` or an exception of the JSON library, for a file that is missing or damaged.

#include "bench/kind.hpp"
#include "mlperf/dlio_files.hpp"

namespace feedbench {

/// What a training run's stored configuration says of its goodput.
struct GoodputTerms {
  double target_percent = 0;  ///< 0 unless goodput is the goal.
  bool saves = false;
  bool saves_in_background = false;
};

/// Audits a training run and its saves against each rank's steps and per_epoch_stats.json. The other
/// arguments come from the run's stored configuration. If `workload.record_length` is 0, the length that the
/// run measured is taken from the summary. If `train_files` is 0, so are the files and samples that it
/// counted.
Audit audit_training(const std::string& folder, const StatedWorkload& workload, const StepCounting& counting,
                     const GoodputTerms& terms);

/// Audits a run of checkpoints without training against the sizes and durations of its saves and loads.
Audit audit_checkpoints(const std::string& folder);

/// Audits the means and deviations of a run against the summary's own figures for each epoch. It is for the
/// runs of other programs, whose ranks' files do not give their figures.
Audit audit_means(const std::string& folder);

/// For a run of any kind: audits `feedbench.figures`, the goal, the ledger and the hosts against the members
/// of the summary that say the same, or that they follow from.
Audit audit_figures(const std::string& folder);

/// For a run of any kind: checks that the log named `log_name` has the summary's [METRIC] block, and that its
/// other lines do not contradict the summary.
Audit audit_log(const std::string& folder, const std::string& log_name);

}  // namespace feedbench

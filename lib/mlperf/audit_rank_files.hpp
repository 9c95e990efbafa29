#pragma once

// The first half of the audit of training: the ranks' files of steps, each checked and then summed.

#include <map>

#include "findings.hpp"
#include "mlperf/dlio_files.hpp"

namespace feedbench {

/// The figures of all ranks together, by the number of the epoch.
using FiguresByEpoch = std::map<uint64_t, StepFigures>;

/// What the files of all ranks add up to.
struct RankFileTotals {
  uint64_t ranks = 0;
  uint64_t training_steps = 0;                  ///< Of all ranks in all epochs.
  double compute_seconds_after_first_step = 0;  ///< With the evaluations, as the mean over ranks.
  double longest_first_step_seconds = 0;        ///< Of the run, with its wait.
  FiguresByEpoch training;
  FiguresByEpoch evaluation;
  /// The seconds of each of rank 0's training blocks, by epoch and then by name. per_epoch_stats.json has the
  /// same periods.
  std::map<uint64_t, std::map<std::string, double>> rank_zero_blocks;
  std::map<uint64_t, double> rank_zero_evaluation_seconds;  ///< By epoch.
};

/// Reads the file of each rank that the summary counts, one at a time, and checks what each file derives from
/// its own steps. Throws for a file that is missing, lacks records, or has steps that do not fit in their
/// block.
RankFileTotals check_rank_files(Findings& findings, const std::string& folder, const StepCounting& counting);

}  // namespace feedbench

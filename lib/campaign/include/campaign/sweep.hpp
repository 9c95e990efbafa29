#pragma once

// `feedbench sweep`: one workload at each combination of some settings, and the cheapest of those that is as
// good as the best.

#include <variant>

#include "campaign/campaign.hpp"
#include "report/report.hpp"

namespace feedbench {

/// The most combinations in one sweep.
constexpr size_t kMostSweepPoints = 1000;
/// The name of the axis whose values are numbers of ranks. Any other is named by its key.
constexpr const char* kRanksAxis = "accelerators";

/// One combination of settings.
struct SweepPoint {
  Strings values;      ///< For each axis, as they were typed.
  JobRequest request;  ///< With those values and its ranks.
  uint64_t hosts = 1;  ///< That get a rank.
};

/// What the command has asked for.
struct SweepRequest {
  Strings axes;                    ///< What is varied.
  std::vector<SweepPoint> points;  ///< At least two, of one kind of benchmark.
  bool is_paced = false;           ///< The workload keeps its compute time, and does not run flat out.
  Repetition repetition;           ///< Its `runs` are those of each point.
  Labels labels;
};

/// What --dry-run prints. Throws a usage error, which names the point, if any of them cannot be right.
Printed plan_sweep(const Registry& registry, const SweepRequest& sweep);

/// Makes the runs, in rounds of one for each point, so that a storage that drifts favours no point. Each has
/// a folder below `folder`, beside sweep.json, sweep.csv and sweep.html. A stopped sweep goes on as a series
/// does. The error of a run that fails has been printed, and the files are then not written.
std::variant<Printed, SeriesEnd> run_sweep(const Registry& registry, const SweepRequest& sweep,
                                           const std::string& folder, const Launch& launch);

}  // namespace feedbench

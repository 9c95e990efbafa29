#pragma once

// What a series and a sweep share: all their runs are known beforehand, so they can go on after a stop.

#include "campaign/campaign.hpp"

namespace feedbench {

/// One run of a series or a sweep.
struct PlannedRun {
  std::string name;   ///< Of its results folder.
  std::string title;  ///< The line that announces it.
  JobRequest request;
  bool is_warm_up = false;
};

/// All runs of a series or a sweep.
struct RunPlan {
  Campaign::Type type = Campaign::Type::kSeries;
  uint64_t count = 0;
  std::function<PlannedRun(uint64_t index)> run;  ///< Counts from 0.
  /// A text that differs whenever the runs would. `fingerprint_of` gives the part of each request.
  std::string fingerprint;
};

/// All that decides what a request's job does, but for its secrets.
std::string fingerprint_of(const Registry& registry, const JobRequest& request);

/// Makes the runs in turn, each in its own folder below `results.folder`, and stops at the first that fails
/// or is interrupted. If the folder holds the first runs of the same plan, it goes on from there where it may
/// (resumption.hpp). Otherwise it moves the earlier campaign aside.
SeriesEnd make_runs(const Registry& registry, const RunPlan& plan, const Repetition& repetition,
                    WriterOptions results, const Launch& launch);

/// The line of --dry-run, with its newline, on how long `runs` runs take. `seconds` is their sum, if it is
/// known. It leaves out the probes that follow a flat-out run.
std::string total_time_line(uint64_t runs, std::optional<double> seconds, bool is_flat_out);

}  // namespace feedbench

#pragma once

// What the commands share that repeat their jobs: `run --runs`, `checkpoint --runs` and `sweep`.

#include "command.hpp"
#include "start.hpp"

namespace feedbench {

/// Adds --start-over. The parser writes to the target, which must outlive it.
CLI::Option* add_start_over_flag(CLI::App& command, bool& starts_over);

/// How a command with these options repeats its jobs on these hosts.
Repetition repetition_of(const LaunchOptions& launch, const Hosts& hosts, bool starts_over);

/// Ends a command whose run has failed or was stopped, and returns the exit status.
int report_unfinished(const SeriesEnd& end, bool json);

/// The flags of a command with --runs, besides those of its job.
struct SeriesOptions {
  const LaunchOptions& launch;
  const RuleOptions& rules;
  std::string results_dir;
  bool starts_over = false;
  bool json = false;
};

/// Runs a command's job as `start_job` does or, with --runs, as a series that ends with its report. Returns
/// the exit status.
int start_job_or_series(const Registry& registry, const SeriesOptions& options, const Submit& submit);

}  // namespace feedbench

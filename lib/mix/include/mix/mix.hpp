#pragma once

// `feedbench mix`: what jobs that share a storage cost each other. It runs where the command was typed, knows
// no kind of benchmark, and has four stages:
//
//   rehearsal   All jobs make their checks side by side, before anything is measured.
//   timing      Only without a duration: each job runs once, and the longest sets the duration.
//   alone       Each job runs by itself.
//   together    All jobs start at one moment.
//
// Each job has its own launcher and its own result writer (launch/launch.hpp). No summary is written until
// the mix has ended, so that after a failure none of them says that it has succeeded.

#include "launch/launch.hpp"
#include "report/report.hpp"

namespace feedbench {

/// The most jobs in one mix.
constexpr size_t kMostMixJobs = 32;

/// What the command has asked for.
struct MixRequest {
  std::vector<JobRequest> jobs;  ///< At least two, each with its ranks.
  double duration_seconds = 0;   ///< Of every run. With 0, the longest job sets it.
  Launcher launcher;
  std::shared_ptr<LiveFile> live;  ///< Gets the lines of all runs but the rehearsal, if it is set.
  std::string
      after_run;  ///< Runs as soon as a run with a folder has ended, and so before its summary is written.
  /// Checks a job, and places its ranks. Throws a usage error for one that cannot be right.
  std::function<PlacedJob(const JobRequest&)> place;
  /// Gives the results folder. It is called once, when the rehearsal has passed.
  std::function<std::string()> folder;
};

/// Such as "job 2 (resnet50_h100)". `index` counts from 0.
std::string name_job(size_t index, const JobRequest& job);

/// What --dry-run prints: the lines that `describe` gives for each job, and the order of the runs. Throws a
/// usage error for a mix that cannot be right.
Printed plan_mix(const Registry& registry, const MixRequest& request,
                 const std::function<std::string(const Job&, const Scale&)>& describe);

/// Runs the mix, and writes a results folder for each run, mix.json and mix.html. Call it on the main thread.
/// It throws for a failure up to the end of the rehearsal. A later one is the `error` of what it returns.
Printed run_mix(const Registry& registry, const MixRequest& request);

}  // namespace feedbench

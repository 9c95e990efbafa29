#pragma once

// A suite measures all that one storage can carry, within a budget of time. It runs where the command was
// typed, and knows the kinds only through their `SuiteGuide`s:
//
//   survey -> plan -> for each part: generate -> flat-out runs -> search -> clean -> suite.json, suite.html
//
// All parts use one working folder on the storage, one after another. docs/suite.md has the method.

#include "campaign/campaign.hpp"
#include "report/report.hpp"
#include "suite/suite_file.hpp"

namespace feedbench {

/// The command's arguments.
struct SuiteRequest {
  SuiteFile file;
  std::string folder;  ///< On the storage under test: absolute, or a URL.
  std::string name;    ///< Of the storage. Empty takes the folder.
  Strings hosts;       ///< At least one.
  double budget_seconds = 0;
  std::optional<double> storage_cache_bytes;  ///< Nothing if the user has not said.
  Labels labels;
  std::string command;  ///< As `Summary::command`.
  Verbosity verbosity = Verbosity::kNormal;
  bool starts_over = false;  ///< A suite that is unfinished in the results folder is not resumed.
  /// Gives the results folder. It is called once all that can be checked beforehand has been.
  std::function<std::string()> results_folder;
  /// The request for a job of a part's workload with the user's overrides, which is of that kind, or else of
  /// the kind that measures the workload. The workload may be empty. Throws a usage error for a fault in it.
  std::function<JobRequest(const SuitePart& part, const Kind* kind, uint64_t ranks)> make_request;
};

/// Runs or resumes a suite. It throws a usage error, before anything is written, for parts that cannot be
/// right. A part that fails does not stop the others, and the output then has an error. After a stop signal,
/// the record has the finished parts, and the data is removed.
Printed run_suite(const Registry& registry, const SuiteRequest& request, const Launch& launch);

/// The output of --dry-run. It launches one job, which only looks at the hosts and the folder.
Printed plan_suite(const Registry& registry, const SuiteRequest& request, const Launch& launch);

/// Whether a folder has the record of a suite.
bool has_suite(const std::string& folder);

/// For `reportgen`: writes the page of the suite in `results_folder` into `output_folder`. Throws an Error
/// for a damaged record.
Printed write_suite_report(const std::string& results_folder, const std::string& output_folder);

/// `write_comparison` for two or more folders that each have a suite.
Printed write_suite_comparison(const Strings& folders, const std::string& output_folder,
                               const Questions& questions);

}  // namespace feedbench

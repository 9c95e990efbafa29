#pragma once

// The commands of feedbench, and what several of them share. Each add_..._command function adds one command
// to the program's parser. The registry must outlive the result.

#include "command.hpp"
#include "options.hpp"
#include "report/report.hpp"

namespace feedbench {

/// Adds `workloads`, which lists the built-in workloads.
Subcommand add_workloads_command(CLI::App& program, const Registry& registry);
/// Adds `suite`, which measures all that one storage can carry.
Subcommand add_suite_command(CLI::App& program, const Registry& registry);
/// Adds `datasize`, which says how large a dataset or a checkpoint has to be.
Subcommand add_datasize_command(CLI::App& program, const Registry& registry);
/// Adds `datagen`, which writes a dataset.
Subcommand add_datagen_command(CLI::App& program, const Registry& registry);
/// Adds `run`, which measures a workload once or several times.
Subcommand add_run_command(CLI::App& program, const Registry& registry);
/// Adds `find-max`, which searches for the highest load that meets the goal.
Subcommand add_find_max_command(CLI::App& program, const Registry& registry);
/// Adds `sweep`, which runs a workload at each combination of some settings.
Subcommand add_sweep_command(CLI::App& program, const Registry& registry);
/// Adds `checkpoint`, which measures saves and loads without training.
Subcommand add_checkpoint_command(CLI::App& program, const Registry& registry);
/// Adds `kvcache`, which measures the KV cache of an inference server.
Subcommand add_kvcache_command(CLI::App& program, const Registry& registry);
/// Adds `mix`, which runs several jobs, first each alone and then together.
Subcommand add_mix_command(CLI::App& program, const Registry& registry);
/// Adds `verify`, which checks every file of a dataset.
Subcommand add_verify_command(CLI::App& program, const Registry& registry);
/// Adds `clean`, which removes the dataset and the checkpoints that feedbench has written in a folder.
Subcommand add_clean_command(CLI::App& program, const Registry& registry);
/// Adds `describe`, which drafts a workload for a user's own files.
Subcommand add_describe_command(CLI::App& program, const Registry& registry);
/// Adds `record`, which runs a user's job and writes a trace of it. It does not return once the job has run.
Subcommand add_record_command(CLI::App& program, const Registry& registry);
/// Adds `fit`, which makes a workload from a trace.
Subcommand add_fit_command(CLI::App& program, const Registry& registry);
/// Adds `configview`, which prints a workload with its overrides, or all keys.
Subcommand add_configview_command(CLI::App& program, const Registry& registry);
/// Adds `doctor`, which makes a job's checks without running it.
Subcommand add_doctor_command(CLI::App& program, const Registry& registry);
/// Adds `reportgen`, which makes a report from stored results.
Subcommand add_reportgen_command(CLI::App& program, const Registry& registry);
/// Adds `compare`, which sets the results of several systems side by side.
Subcommand add_compare_command(CLI::App& program, const Registry& registry);
/// Adds `bundle`, which packs results for a reviewer or checks such a bundle.
Subcommand add_bundle_command(CLI::App& program, const Registry& registry);

/// The kind that checks a dataset, whose keys also serve `describe`.
constexpr const char* kVerifyKind = "verify";

/// An example for a command's help: `flags`, and then the overrides that name a dataset.
inline std::string example_with_dataset(const std::string& flags) {
  return flags + " -p dataset.num_files_train=5115 -p dataset.data_folder=/mnt/data";
}

/// The kind that `run` and `find-max` run: the one that the workload names, or else training. Throws a usage
/// error for a workload that cannot be loaded.
const Kind& kind_to_run(const Registry& registry, const WorkloadOptions& workload);
/// The kind that `doctor` and `datasize` are about: the workload's own if it measures, or else training.
/// Throws a usage error for a workload that cannot be loaded.
const Kind& kind_to_measure(const Registry& registry, const WorkloadOptions& workload);

/// The results folder that --results-dir (`flag`) or else the workload names. Empty when neither does.
std::string named_results_folder(const std::string& flag, const Settings& settings);
/// The results folder of a command that makes several runs: the one that is named, or else a new one, which
/// this creates.
std::string results_folder_for(const std::string& flag, const Settings& settings);

/// Prints a command's warnings, its output and its error, and returns the exit status.
int print(const Printed& printed, bool json, Verbosity verbosity = Verbosity::kNormal);

/// Which report to make, and how to print it.
struct ReportOptions {
  std::string results_dir;
  std::string output_dir = ".";
  std::string edition;  ///< Of the rules. Empty takes each run's own.
  std::string series;   ///< The id of a series whose result is to lead, or empty.
  bool json = false;
  Verbosity verbosity = Verbosity::kNormal;
};

/// Writes a report's files and prints its table: all of `reportgen`, and the end of `run --runs`. Returns the
/// exit status.
int report(const Registry& registry, const ReportOptions& options);

}  // namespace feedbench

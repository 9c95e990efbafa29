#pragma once

// What the two programs share.

#include <optional>

#include "job/series.hpp"

namespace feedbench {

/// Every flag of every command.
struct Options {
  std::string workload;
  std::string accelerator;
  Strings params;
  Strings flag_params;  ///< From flags that stand for a key. They win over `params`.
  std::string category;

  Strings hosts;
  std::string hostfile;
  uint64_t ranks = 0;
  std::string mpi_bin;
  Strings mpi_params;
  bool dry_run = false;
  double stall_timeout = 120;
  std::optional<double> start_timeout;

  std::string results_dir;
  bool replace = false;
  bool require_au = false;
  bool drop_caches = false;
  std::string site_command;

  uint64_t client_hosts = 0;
  double client_memory_gib = 0;
  bool keys = false;
  bool json = false;
  std::string folder;  ///< Of `verify` and `describe`.
  std::string edition;
  uint64_t runs = 0;
  double probe_seconds = 20;
  bool tune_read_threads = false;
  Strings folders;  ///< Of `compare`.
  std::string output_dir = ".";
  std::string system_file;
  std::string bundle_to_check;
};

/// The workload, then what the command itself sets, then the user's overrides, checked against the category.
Settings load_settings(const Options& options, bool accelerator_matters, const Strings& set_by_command = {});
Launcher launcher_for(const Options& options);
Job job_for(const Options& options, Settings settings);

/// With no count given: what Slurm was asked for, or else one rank for each slot of each host.
uint64_t count_ranks(const Options& options, const Hosts& hosts);
/// Launches on these hosts. The options must outlive the result.
Launch launch_on(const Options& options, Hosts hosts);

/// Makes the job for a number of ranks. Under a user's launcher it is called on rank 0 alone.
using Prepare = std::function<std::pair<Job, RecorderOptions>(uint64_t ranks)>;
/// Runs a job as one rank of a user's launcher, or launches it, or only shows it. Returns the exit status.
int start(const Options& options, const Prepare& prepare);

/// All of `main`: answers the calls that feedbench makes to itself, runs `program` otherwise, and prints any
/// error.
int run_program(int argc, char** argv, int (*program)(const Strings& words));

}  // namespace feedbench

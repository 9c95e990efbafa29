#pragma once

// What the two programs share.

#include <optional>

#include "job/job.hpp"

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
};

/// The workload, then what the command itself sets, then the user's overrides, checked against the category.
Settings load_settings(const Options& options, bool accelerator_matters, const Strings& set_by_command = {});
Launcher launcher_for(const Options& options);
Job job_for(const Options& options, Settings settings);

/// Makes the job for a number of ranks. Under a user's launcher it is called on rank 0 alone.
using Prepare = std::function<std::pair<Job, RecorderOptions>(uint64_t ranks)>;
/// Runs a job as one rank of a user's launcher, or launches it, or only shows it. Returns the exit status.
int start(const Options& options, const Prepare& prepare);

/// All of `main`: answers the calls that feedbench makes to itself, runs `program` otherwise, and prints any
/// error.
int run_program(int argc, char** argv, int (*program)(int argc, char** argv));

}  // namespace feedbench

#pragma once

#include <optional>

#include "job/job.hpp"

namespace feedbench {

/// Every flag of every command.
struct Options {
  std::string workload;
  std::string accelerator;
  Strings params;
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
  std::string before_epoch;

  uint64_t client_hosts = 0;
  double client_memory_gib = 0;
  bool keys = false;
};

/// Each returns its exit status, or throws an Error.
int datasize(const Options& options);
int configview(const Options& options);
int datagen(const Options& options);
int run(const Options& options);
int doctor(const Options& options);

/// The workload, then what the command itself sets, then the user's overrides, checked against the category.
Settings load_settings(const Options& options, bool accelerator_matters, const Strings& set_by_command = {});
Launcher launcher_for(const Options& options);

}  // namespace feedbench

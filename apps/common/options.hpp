#pragma once

// The groups of options that several commands take, and how they become a request for a job.

#include "bench/registry.hpp"
#include "launch/launcher.hpp"

namespace feedbench {

class LiveFile;

/// Which workload to use, and the user's changes to it.
struct WorkloadOptions {
  std::string name;  ///< Of a built-in workload, or a file's path. Empty leaves every key at its default.
  std::string accelerator;  ///< Such as "h100". It chooses among a model's built-in workloads.
  Strings params;           ///< Overrides, as KEY=VALUE.
  /// Keys and their texts, from flags that stand for a key. They are taken as typed, and win over `params`.
  std::vector<std::pair<std::string, std::string>> flag_params;
  /// Whether a model that has several accelerators needs one named.
  bool accelerator_matters = true;
  bool is_of_dlio = false;  ///< The name is one of `dlio_workloads`.
};

/// The clients, and the MPI launcher that starts ranks on them.
struct HostOptions {
  Strings names;         ///< The values of --hosts.
  std::string hostfile;  ///< A path, or empty.
  std::string mpi_bin;   ///< The launcher's path. Empty takes the one that feedbench was built with.
  Strings mpi_params;    ///< More arguments for the launcher, which are split as a shell would split them.

  /// Whether the user has named any host, directly or in a file.
  [[nodiscard]] bool any_named() const { return !names.empty() || !hostfile.empty(); }
  /// The hosts that are named, or else Slurm's, or else this machine. Throws a usage error for a bad list.
  [[nodiscard]] Hosts hosts() const;
  /// The launcher with its arguments. Throws a usage error when it belongs to another MPI than feedbench's.
  [[nodiscard]] Launcher launcher() const;
};

/// The options of every command that starts ranks.
struct LaunchOptions {
  HostOptions hosts;
  uint64_t ranks = 0;                   ///< 0 when the user has not said.
  std::optional<double> stall_timeout;  ///< In seconds. Nothing leaves it to the workload's key.
  std::optional<double> start_timeout;  ///< In seconds. Nothing leaves it to the workload's key.
  Strings expected_mounts;              ///< The values of --expect-mount.
  Labels labels;
  std::shared_ptr<LiveFile> live;  ///< The file of --live-json, or null. `place_job` opens it.
  std::string after_run;           ///< The shell command of --after-run, or empty.
  bool dry_run = false;
  uint64_t runs = 0;  ///< The value of --runs, or 0 for a single job.
  Verbosity verbosity = Verbosity::kNormal;
};

/// Which of MLPerf Storage's rules a run is held to.
struct RuleOptions {
  std::string edition;                   ///< Such as "v1.0". Empty takes the oldest that has the workload.
  std::optional<DivisionName> category;  ///< Closed or open, or nothing when the user claims neither.
  double client_memory_gib = 0;          ///< Of each host. 0 has it measured.
};

/// Loads the workload, and applies the overrides `set_by_command` and then the user's. A file with the name
/// of one of MLPerf Storage's workloads also gets the `engine_defaults` of its edition. Throws a usage error
/// for a fault in the file or an override.
Settings load_settings(const Registry& registry, const WorkloadOptions& workload,
                       const Strings& set_by_command = {});

/// The kind that the settings name, or that their `workflow` keys imply. Throws a usage error when there is
/// none.
const Kind& kind_meant(const Registry& registry, const Settings& settings);

/// The request for a job of this kind on `ranks` ranks, with folders relative to the current one. Throws as
/// `load_settings` does.
JobRequest request_of_exactly(const Registry& registry, const Kind& kind, const WorkloadOptions& workload,
                              uint64_t ranks);

/// Like `request_of_exactly`, but the user's overrides of the `workflow` keys can choose another kind, as
/// they do in DLIO, unless the workload names its kind.
JobRequest request_of(const Registry& registry, const Kind& kind, const WorkloadOptions& workload,
                      uint64_t ranks);

/// Adds the rules to a request. Throws a usage error when it is outside the category that the user has named.
void apply_rules(const Registry& registry, const RuleOptions& rules, JobRequest& request);

}  // namespace feedbench

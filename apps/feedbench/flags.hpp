#pragma once

// Flags whose values feedbench checks itself, and the flags that several commands share. Each function adds
// to a command's parser. The parser writes to the target, which must therefore outlive it.

#include "command.hpp"
#include "options.hpp"

namespace feedbench {

/// Takes a flag's value as it was typed. It throws a usage error whose cause goes on from the flag and the
/// value, such as "is not a number".
using ValueSetter = std::function<void(const std::string& typed)>;

/// Adds a flag with one value, which `set` checks and stores. `value_name` stands for the value in the help.
CLI::Option* add_checked_flag(CLI::App& command, const std::string& names, const std::string& value_name,
                              const std::string& help, const ValueSetter& set);
/// Adds a flag that takes a path on this host, in which a leading ~ is expanded.
CLI::Option* add_path_flag(CLI::App& command, const std::string& names, const std::string& value_name,
                           const std::string& help, std::string& path);
/// Adds the positional argument "folder": a folder or URL on the storage under test.
CLI::Option* add_folder_argument(CLI::App& command, const std::string& help, std::string& location);
/// A whole number from 1 to the limit on ranks. Throws as a `ValueSetter` does.
uint64_t parse_count(const std::string& typed);
/// Adds a flag that takes such a number.
CLI::Option* add_count_flag(CLI::App& command, const std::string& names, const std::string& help,
                            uint64_t& count);
/// Adds a flag that takes a time, as seconds or with a unit.
void add_seconds_flag(CLI::App& command, const std::string& names, const std::string& help, double& seconds);

/// Throws a usage error if a parsed command has both flags. CLI11's `excludes` would add its own words to
/// each flag's line in the help.
void refuse_both(const CLI::App& command, const char* one, const char* other);

/// The seconds of a --duration, such as 90, 90s, 30m or 2h. Throws as a `ValueSetter` does.
double parse_duration(const std::string& typed);

/// Adds --duration, which stands for a key of the workload.
void add_duration_flag(CLI::App& command, WorkloadOptions& workload);

/// Adds --json.
void add_json_flag(CLI::App& command, bool& json);
/// Adds --param, which takes any number of KEY=VALUE words and may be repeated.
void add_param_flag(CLI::App& command, Strings& params);
/// Adds --rules, the edition of MLPerf Storage's rules.
void add_edition_flag(CLI::App& command, std::string& edition);
/// Adds --client-host-memory-in-gb.
void add_memory_flag(CLI::App& command, double& gib);
/// Adds --results-dir, for a command that makes a folder of its own when none is named.
void add_results_flag(CLI::App& command, std::string& folder);
/// Adds --output-dir, for a command that makes files from stored results.
void add_output_flag(CLI::App& command, std::string& folder);
/// Adds --stall-timeout. The command's own watchdog uses the value as soon as it is parsed.
void add_stall_timeout_flag(CLI::App& command, std::optional<double>& seconds);
/// Adds --before-epoch, a hook script.
void add_before_epoch_flag(CLI::App& command, std::string& hook);

/// Adds --no-drop-caches, which stands for a key of the workload. `when` completes "The page cache is
/// otherwise cleared …" for the command's help.
void add_keep_caches_flag(CLI::App& command, const std::string& when, WorkloadOptions& workload);

/// Adds --numa, which stands for a key of the workload.
void add_numa_flag(CLI::App& command, WorkloadOptions& workload);

/// Whether a command can do without --workload.
enum class Presence : uint8_t { kOptional, kRequired };

/// Adds --workload, --accelerator-type and --param.
void add_workload_flags(CLI::App& command, WorkloadOptions& workload, Presence presence);
/// Adds --allow-low-space, for a command whose job may write a dataset or checkpoints.
void add_low_space_flag(CLI::App& command, WorkloadOptions& workload);
/// Adds the flags that name the hosts and the launcher.
void add_host_flags(CLI::App& command, HostOptions& hosts);
/// Adds the flags of every command that launches ranks: the hosts, --expect-mount, the timeouts, --verbose
/// and --quiet.
void add_launch_flags(CLI::App& command, LaunchOptions& launch);
/// Adds the launch flags and --dry-run, for a command whose job can be shown before it runs.
void add_job_flags(CLI::App& command, LaunchOptions& launch);
/// Adds --rules and --category.
void add_rule_flags(CLI::App& command, RuleOptions& rules);

}  // namespace feedbench

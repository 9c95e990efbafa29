#include "flags.hpp"

#include <fmt/format.h>

#include "bench/cache_settings.hpp"
#include "bench/duration.hpp"
#include "bench/numa.hpp"
#include "bench/space.hpp"
#include "config/parse.hpp"
#include "os/command_watch.hpp"
#include "verbosity_flags.hpp"

namespace feedbench {
namespace {

double parse_seconds(const std::string& typed) { return parse_number(typed, Unit::kSeconds, 0, 1e6); }

}  // namespace

CLI::Option* add_checked_flag(CLI::App& command, const std::string& names, const std::string& value_name,
                              const std::string& help, const ValueSetter& set) {
  // CLI11's validators would do, but their errors have no place for a fix.
  const auto set_or_explain = [long_name = split(names, ",").back(), set](const std::string& typed) {
    try {
      set(typed);
    } catch (Error& error) {
      error.cause = fmt::format("{} {} {}", long_name, typed, error.cause);
      throw;
    }
  };
  return command.add_option_function<std::string>(names, set_or_explain, help)->type_name(value_name);
}

CLI::Option* add_path_flag(CLI::App& command, const std::string& names, const std::string& value_name,
                           const std::string& help, std::string& path) {
  const auto set = [&path](const std::string& typed) { path = parse_path(typed); };
  return add_checked_flag(command, names, value_name, help, set);
}

CLI::Option* add_folder_argument(CLI::App& command, const std::string& help, std::string& location) {
  const auto set = [&location](const std::string& typed) { location = parse_location(typed); };
  return add_checked_flag(command, "folder", "FOLDER", help, set);
}

uint64_t parse_count(const std::string& typed) {
  // Not CLI11's own conversion, which reads 010 as 8.
  const uint64_t count = parse_digits(typed).value_or(0);
  if (count == 0 || count > kMostRanks)
    throw usage_error(fmt::format("is not a whole number from 1 to {}", kMostRanks), "give one");
  return count;
}

CLI::Option* add_count_flag(CLI::App& command, const std::string& names, const std::string& help,
                            uint64_t& count) {
  const auto set = [&count](const std::string& typed) { count = parse_count(typed); };
  return add_checked_flag(command, names, "N", help, set);
}

void add_seconds_flag(CLI::App& command, const std::string& names, const std::string& help, double& seconds) {
  const auto set = [&seconds](const std::string& typed) { seconds = parse_seconds(typed); };
  add_checked_flag(command, names, "SECONDS", help, set);
}

void refuse_both(const CLI::App& command, const char* one, const char* other) {
  if (command.count(one) > 0 && command.count(other) > 0)
    throw usage_error(fmt::format("{} excludes {}", one, other), "give one of them");
}

double parse_duration(const std::string& typed) {
  constexpr double kShortest = 0.001;
  return parse_number(typed, Unit::kLongTime, kShortest, kLongestDuration);
}

void add_duration_flag(CLI::App& command, WorkloadOptions& workload) {
  const auto set = [&workload](const std::string& typed) {
    workload.flag_params.emplace_back(kDurationKey, fmt::format("{}", parse_duration(typed)));
  };
  add_checked_flag(command, "--duration", "TIME", "Go on for this long, such as 90s, 30m or 2h", set);
}

void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the result as JSON");
}

void add_param_flag(CLI::App& command, Strings& params) {
  command.add_option("-p,--param", params, "Override a workload key; see configview --keys")
      ->type_name("KEY=VALUE");
}

void add_edition_flag(CLI::App& command, std::string& edition) {
  command
      .add_option("--rules", edition,
                  "MLPerf Storage's v1.0, v2.0 or v3.0. Default: the oldest that has the workload")
      ->type_name("EDITION");
}

void add_memory_flag(CLI::App& command, double& gib) {
  const auto set = [&gib](const std::string& typed) { gib = parse_number(typed, Unit::kNone, 0.001, 1e6); };
  add_checked_flag(command, "-m,--client-host-memory-in-gb", "GIB",
                   "The memory of each host. Default: measured", set);
}

void add_results_flag(CLI::App& command, std::string& folder) {
  add_path_flag(command, "-r,--results-dir", "FOLDER",
                "Where results go. Default: results/WORKLOAD/DATE-TIME", folder);
}

void add_output_flag(CLI::App& command, std::string& folder) {
  add_path_flag(command, "-o,--output-dir", "FOLDER", "Where the files go. Default: the current folder",
                folder);
}

void add_stall_timeout_flag(CLI::App& command, std::optional<double>& seconds) {
  const auto set = [&seconds](const std::string& typed) {
    seconds = parse_seconds(typed);
    // From now on, since the workload too may lie on a dead mount.
    CommandWatch::set_timeout(*seconds, Timeouts::stall_setting());
  };
  add_checked_flag(command, "--stall-timeout", "SECONDS",
                   "Fail when an I/O call makes no progress for this long; 0 waits for ever. Default: 120",
                   set);
}

void add_before_epoch_flag(CLI::App& command, std::string& hook) {
  command.add_option("--before-epoch", hook, "A hook script to run on every host before each epoch, untimed")
      ->type_name("COMMAND");
}

void add_keep_caches_flag(CLI::App& command, const std::string& when, WorkloadOptions& workload) {
  command.add_flag_callback(
      "--no-drop-caches", [&workload] { workload.flag_params.emplace_back(kKeepCachesKey, "true"); },
      "Leave the hosts' page caches alone. They are otherwise cleared " + when);
}

void add_numa_flag(CLI::App& command, WorkloadOptions& workload) {
  command.add_flag_callback(
      "--numa", [&workload] { workload.flag_params.emplace_back(kNumaKey, "true"); },
      "Spread each host's ranks, with their threads and buffers, over its NUMA nodes");
}

void add_workload_flags(CLI::App& command, WorkloadOptions& workload, Presence presence) {
  command
      .add_option("-w,--workload", workload.name,
                  "A workload that `feedbench workloads` lists, or a YAML file")
      ->type_name("NAME")
      ->required(presence == Presence::kRequired);
  command
      .add_option("-g,--accelerator-type", workload.accelerator,
                  "The accelerator to emulate, such as a100, h100 or b200")
      ->type_name("NAME");
  add_param_flag(command, workload.params);
}

void add_low_space_flag(CLI::App& command, WorkloadOptions& workload) {
  command.add_flag_callback(
      "--allow-low-space", [&workload] { workload.flag_params.emplace_back(kAllowLowSpaceKey, "true"); },
      "Only warn when the file system reports too little space or too few inodes");
}

void add_host_flags(CLI::App& command, HostOptions& hosts) {
  command
      .add_option("-s,--hosts", hosts.names,
                  "The clients: a,b or a:2,b:1. Default: Slurm's nodes, or this machine")
      ->type_name("HOSTS");
  add_path_flag(command, "--hostfile", "FILE", "One host on each line: a, a:2 or a slots=2", hosts.hostfile);
  add_path_flag(command, "--mpi-bin", "PATH",
                "The launcher. Default: the mpiexec that feedbench was built with", hosts.mpi_bin);
  command.add_option("--mpi-params", hosts.mpi_params, "More launcher arguments, such as \"-x A=1\"")
      ->type_name("WORDS")
      ->allow_extra_args(false);
}

void add_launch_flags(CLI::App& command, LaunchOptions& launch) {
  add_host_flags(command, launch.hosts);
  command
      .add_option("--expect-mount", launch.expected_mounts,
                  "Refuse any storage but this: a mount point, type, source or endpoint")
      ->type_name("WHAT")
      ->allow_extra_args(false);
  add_stall_timeout_flag(command, launch.stall_timeout);
  add_checked_flag(command, "--start-timeout", "SECONDS",
                   "Fail when the ranks take this long to connect; 0 waits for ever. Default: 30 + ranks / 4",
                   [&launch](const std::string& typed) { launch.start_timeout = parse_seconds(typed); });
  add_verbosity_flags(command, launch.verbosity);
}

void add_job_flags(CLI::App& command, LaunchOptions& launch) {
  add_launch_flags(command, launch);
  command.add_flag("--dry-run", launch.dry_run,
                   "Print the launcher's command and the plan, and start nothing");
}

void add_rule_flags(CLI::App& command, RuleOptions& rules) {
  add_edition_flag(command, rules.edition);
  const auto set = [&rules](const std::string& typed) {
    const std::string name = parse_choice(typed, {"closed", "open"});
    rules.category = name == "closed" ? DivisionName::kClosed : DivisionName::kOpen;
  };
  add_checked_flag(command, "-c,--category", "NAME",
                   "closed or open: refuse overrides that this division of the rules forbids", set);
}

}  // namespace feedbench

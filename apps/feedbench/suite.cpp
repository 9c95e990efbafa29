// The command that measures all that one storage can carry.

#include "suite/suite.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/redactor.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "config/parse.hpp"
#include "measuring_flags.hpp"
#include "series.hpp"
#include "sizing/sizing.hpp"
#include "start.hpp"
#include "typed_command.hpp"

namespace feedbench {
namespace {

struct SuiteOptions {
  std::string file;
  WorkloadOptions workload;  ///< For all parts. It has no name.
  LaunchOptions launch;
  SuiteRequest request{.budget_seconds = 3600};
  std::string results_dir;
  bool dry_run =
      false;  ///< Unlike `LaunchOptions::dry_run`, it starts ranks, since only they see the folder.
  bool json = false;
};

/// Whether the part is a built-in model, named without an accelerator.
bool takes_accelerator(const SuitePart& part) {
  const std::string prefix = builtin_spelling(part.workload) + "_";
  return std::ranges::any_of(builtin_workloads(),
                             [&](const std::string& name) { return name.starts_with(prefix); });
}

JobRequest request_of_part(const Registry& registry, WorkloadOptions workload, const SuitePart& part,
                           const Kind* kind, uint64_t ranks) {
  workload.name = part.workload;
  if (!takes_accelerator(part)) workload.accelerator.clear();
  workload.flag_params.insert(workload.flag_params.end(), part.params.begin(), part.params.end());
  return request_of_exactly(registry, kind == nullptr ? kind_to_measure(registry, workload) : *kind, workload,
                            ranks);
}

int suite(const Registry& registry, const SuiteOptions& options) {
  if (launched_by()) throw usage_error("suite launches its own ranks", "type it with no launcher in front");
  SuiteRequest request = options.request;
  request.file = options.file.empty() ? usual_suite() : read_suite_file(options.file);
  if (!options.workload.accelerator.empty() && std::ranges::none_of(request.file.parts, takes_accelerator)) {
    throw usage_error(
        "--accelerator-type would change nothing, since each part has its own accelerator or none",
        "leave it out, or list models such as unet3d in a suite file; see `feedbench workloads`");
  }
  // Every job gives each host the same number of ranks, whatever slots were named.
  Hosts hosts = options.launch.hosts.hosts();
  for (Host& host : hosts) {
    host.slots = 1;
    request.hosts.push_back(host.name);
  }
  request.labels = options.launch.labels;
  request.command = Redactor::of_environment()(typed_command());
  request.verbosity = options.launch.verbosity;
  request.results_folder = [&] {
    return options.results_dir.empty() ? new_results_folder("suite") : options.results_dir;
  };
  request.make_request = [&](const SuitePart& part, const Kind* kind, uint64_t ranks) {
    return request_of_part(registry, options.workload, part, kind, ranks);
  };

  LaunchOptions launch = options.launch;
  if (request.name.empty() && launch.labels.contains(kNameLabel)) request.name = launch.labels.at(kNameLabel);
  if (!request.name.empty()) launch.labels[kNameLabel] = request.name;
  const Launch launch_job = launch_on(registry, launch, hosts);
  return print(
      options.dry_run ? plan_suite(registry, request, launch_job) : run_suite(registry, request, launch_job),
      options.json, launch.verbosity);
}

void add_storage_flags(CLI::App& command, SuiteRequest& request) {
  const auto set_folder = [&request](const std::string& typed) {
    const std::string location = parse_location(typed);
    if (location.empty() || location.starts_with('['))
      throw usage_error("is not one folder or URL", "give one; is a variable of the shell unset?");
    request.folder = is_url(location) ? location : absolute_path(location);
  };
  add_checked_flag(command, "--folder", "FOLDER", "A folder or URL on the storage under test", set_folder)
      ->required();
  const auto set_name = [&request](const std::string& typed) {
    Labels one_line;
    add_label(one_line, fmt::format("{}={}", kNameLabel, typed));
    request.name = one_line.at(kNameLabel);
  };
  add_checked_flag(command, "--name", "TEXT", "What reports call the storage. Default: the folder", set_name);
  add_checked_flag(command, "--storage-cache", "SIZE",
                   "The storage's own cache, such as 512GiB, or 0 for none",
                   [&request](const std::string& typed) {
                     request.storage_cache_bytes = typed == "0" ? 0 : parse_capacity(typed);
                   });
  add_checked_flag(command, "--budget", "TIME", "End within this time, such as 5m or 2h. Default: 1h",
                   [&request](const std::string& typed) { request.budget_seconds = parse_duration(typed); });
}

}  // namespace

Subcommand add_suite_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<SuiteOptions>();
  CLI::App& command =
      add_command(program, "suite", "Measure all that one storage can carry, within a budget of time",
                  "--hosts a,b --folder /mnt/vendor-a --name \"Vendor A\" --storage-cache 512GiB --budget 2h "
                  "-r results/a");
  add_storage_flags(command, options->request);
  add_path_flag(command, "--file", "FILE", "A suite file, which lists other workloads than the usual six",
                options->file);
  command
      .add_option("-g,--accelerator-type", options->workload.accelerator,
                  "For each built-in model that names none")
      ->type_name("NAME");
  command.add_option("-p,--param", options->workload.params, "Override a key of all parts")
      ->type_name("KEY=VALUE");
  add_json_flag(command, options->json);
  add_path_flag(command, "-r,--results-dir", "FOLDER", "Where results go. Default: results/suite/DATE-TIME",
                options->results_dir);
  add_start_over_flag(command, options->request.starts_over);
  command.add_flag("--dry-run", options->dry_run,
                   "Look at the hosts and the folder, print the plan, and write nothing");
  add_keep_caches_flag(command, "before each pass over the data", options->workload);
  add_numa_flag(command, options->workload);
  add_label_flag(command, options->launch.labels);
  add_launch_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return suite(registry, *options); }};
}

}  // namespace feedbench

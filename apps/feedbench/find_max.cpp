// The command that searches for the most accelerators that a storage system keeps fed.

#include <fcntl.h>
#include <fmt/format.h>

#include "base/json.hpp"
#include "base/ownership.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "measuring_flags.hpp"
#include "os/command_watch.hpp"
#include "results/campaign_folder.hpp"
#include "start.hpp"

namespace feedbench {
namespace {

struct FindMaxOptions {
  WorkloadOptions workload;
  LaunchOptions launch;
  RuleOptions rules;
  std::string results_dir;
  SearchOptions search{.probe_seconds = 20};
  std::string before_epoch;
  bool json = false;
};

/// The log of a whole search, which has those of its probes.
class SearchLog {
 public:
  /// Keeps any earlier file of that name under a numbered one.
  explicit SearchLog(std::string path) : path_(std::move(path)) {
    keep_earlier(path_);
    file_ = create_own_file(path_, O_APPEND);
  }
  /// Throws when the file cannot be written.
  void append(std::string_view text) { write_all(file_.get(), text, path_); }

 private:
  std::string path_;
  Descriptor file_;
};

int search(const Registry& registry, const FindMaxOptions& options) {
  if (launched_by())
    throw usage_error("find-max launches its own ranks", "type it with no launcher in front");
  SearchOptions search = options.search;
  Hosts hosts = options.launch.hosts.hosts();
  // The search gives every host the same number of ranks, whatever slots were named.
  for (Host& host : hosts) {
    host.slots = 1;
    search.hosts.push_back(host.name);
  }
  JobRequest request =
      request_of(registry, kind_to_run(registry, options.workload), options.workload, hosts.size());
  request.options.labels = options.launch.labels;
  request.options.hook = options.before_epoch;
  request.options.verbosity = options.launch.verbosity;
  apply_rules(registry, options.rules, request);
  // A workload that cannot be right must not leave a folder behind.
  const std::string plan = describe_search(registry, request, search);
  if (options.launch.dry_run)
    return print({.text = plan, .json = text_of({{"plan", split(plan, "\n")}})}, options.json);
  apply_timeouts(options.launch, request.settings, 0);
  // A signal between two probes ends the next, and the record is still written.
  const DeferredStop stop;
  search.folder = results_folder_for(options.results_dir, request.settings);
  const CampaignFolder held(search.folder, Campaign::Type::kSearch);
  const Logger log = terminal_logger(options.launch.verbosity);
  SearchLog file(join_path(search.folder, "find-max.log"));
  search.log = [&file](std::string_view text) { file.append(text); };
  const auto tell = [&](const std::string& line) {
    log.write_verbatim(LogLevel::kInfo, line);
    file.append(fmt::format("{} {}\n", timestamp(unix_time()), trim(line)));
  };
  if (!held.moved_to().empty())
    tell("note: the earlier search's runs in this folder are now in " + held.moved_to());

  const Search found = find_max(registry, request, search, launch_on(registry, options.launch, hosts), tell);
  const std::string path = join_path(search.folder, kSearchFile);
  const std::string json = search_json(found.record);
  keep_earlier(path);
  publish_file(path, json);
  file.append(found.conclusion);
  if (options.json) {
    fmt::print("{}", json);
  } else if (found.status == 0) {
    fmt::print("The probes are in {}\n{}", path, found.conclusion);
  }
  return found.status;
}

}  // namespace

Subcommand add_find_max_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<FindMaxOptions>();
  CLI::App& command = add_command(program, "find-max",
                                  "Search for the most accelerators, or the highest rate, within the target",
                                  example_with_dataset("--hosts a,b -w resnet50 -g h100"));
  add_workload_flags(command, options->workload, Presence::kRequired);
  add_json_flag(command, options->json);
  add_results_flag(command, options->results_dir);
  add_count_flag(command, "-n,--max-accelerators",
                 "Try no more accelerators than this, or requests or queries a second", options->search.most);
  add_duration_flag(command, options->workload);
  add_seconds_flag(command, "--probe-time", "The least compute time of each short trial run. Default: 20",
                   options->search.probe_seconds);
  command.add_flag("--tune-read-threads", options->search.tune,
                   "Also raise reader.read_threads while that improves AU");
  add_keep_caches_flag(command, "before each epoch of each probe and full run", options->workload);
  add_before_epoch_flag(command, options->before_epoch);
  add_memory_flag(command, options->rules.client_memory_gib);
  add_edition_flag(command, options->rules.edition);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_measuring_flags(command, options->launch);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return search(registry, *options); }};
}

}  // namespace feedbench

#include "series.hpp"

#include <fmt/format.h>

#include "cluster/mpi.hpp"
#include "commands.hpp"

namespace feedbench {

CLI::Option* add_start_over_flag(CLI::App& command, bool& starts_over) {
  return command.add_flag("--start-over", starts_over,
                          "Make all runs anew, even if the same command was stopped in that results folder");
}

Repetition repetition_of(const LaunchOptions& launch, const Hosts& hosts, bool starts_over) {
  Strings circumstances;
  for (const Host& host : hosts) circumstances.push_back(fmt::format("{}:{}", host.name, host.slots));
  for (const auto& [name, value] : launch.labels) circumstances.push_back(fmt::format("{}={}", name, value));
  circumstances.push_back(launch.hosts.mpi_bin);
  circumstances.push_back(redacted(join(launch.hosts.mpi_params, " ")));
  return {.runs = launch.runs, .starts_over = starts_over, .circumstances = shell_line(circumstances)};
}

int report_unfinished(const SeriesEnd& end, bool json) {
  if (json && end.error) fmt::print("{}", error_document(*end.error));
  return end.status;
}

int start_job_or_series(const Registry& registry, const SeriesOptions& options, const Submit& submit) {
  if (options.launch.runs == 0 || options.launch.dry_run)
    return start_job(registry, options.launch, options.json, submit);
  if (launched_by())
    throw usage_error("--runs launches its own ranks for each run", "type it with no launcher in front");
  const Hosts hosts = options.launch.hosts.hosts();
  const uint64_t ranks = count_ranks(options.launch, hosts);
  auto [request, results] = submit(ranks);
  request.options.ranks = ranks;
  request.options.verbosity = options.launch.verbosity;
  request.options.must_count = options.rules.category.has_value();
  plan_repeated(registry, request, {.ranks = ranks, .hosts = place_ranks(hosts, ranks).size()}, "--runs");
  apply_timeouts(options.launch, request.settings, ranks);
  const std::string folder = results_folder_for(options.results_dir, request.settings);
  results.folder = folder;
  // The result of a series is its report, which is all that --json and --quiet leave on standard output.
  results.result_is_message = options.json || options.launch.verbosity == Verbosity::kQuiet;
  const SeriesEnd end =
      run_series(registry, request, results, repetition_of(options.launch, hosts, options.starts_over),
                 launch_on(registry, options.launch, hosts));
  if (end.error) return report_unfinished(end, options.json);
  report(registry, {.results_dir = folder,
                    .output_dir = folder,
                    .edition = options.rules.edition,
                    .series = end.id,
                    .json = options.json,
                    .verbosity = options.launch.verbosity});
  return end.status;
}

}  // namespace feedbench

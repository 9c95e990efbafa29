#include "start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/listed_mounts.hpp"
#include "cluster/mpi.hpp"
#include "launch/launch.hpp"
#include "os/command_watch.hpp"
#include "rank/checked_job.hpp"
#include "results/after_run.hpp"
#include "results/live_file.hpp"
#include "typed_command.hpp"

namespace feedbench {
namespace {

/// The values of --expect-mount, with a relative mount point made absolute, as the other hosts need it.
Strings expected_mounts(const LaunchOptions& options) {
  Strings names = options.expected_mounts;
  for (auto& name : names) {
    if (name.empty())
      throw usage_error("--expect-mount has an empty value", "give a mount point, type, source or endpoint");
    if (name.starts_with('.')) name = absolute_path(name);
  }
  return names;
}

/// The timeouts of a rank under a user's own launcher until rank 0 has sent it the job. The workload's keys
/// count if this rank can read the workload.
Timeouts first_timeouts(const Registry& registry, const LaunchOptions& options, const Submit& submit,
                        uint64_t ranks) {
  try {
    return apply_timeouts(options, submit(ranks).request.settings, ranks);
  } catch (const Error&) {
    // Only rank 0 needs the workload, and reports its faults to all.
    return apply_timeouts(options, Settings(registry.keys()), ranks);
  }
}

/// A line for each back end of the job that is reached through servers, which names them.
std::string describe_endpoints(const Registry& registry, const Job& job) {
  std::string lines;
  for (const Backend& backend : registry.backends) {
    if (backend.endpoint && std::ranges::count(job.folders, backend.name, &Location::backend) > 0)
      lines += fmt::format("Endpoint:  {}\n", backend.endpoint(job.values));
  }
  return lines;
}

/// The output of --dry-run. `command` is the launcher's command line, and is empty under a user's own
/// launcher. `series` ends the plan, and is empty for a single run.
void print_plan(const Registry& registry, const Job& job, const Scale& scale, const std::string& command,
                const std::string& series, bool json) {
  std::string plan;
  Strings warnings;
  if (!job.kind.empty()) {
    plan = describe_plan(registry, job, scale) + series;
    warnings = registry.kind(job.kind).make(job, registry)->plan(scale).warnings;
    std::ranges::copy(warnings_of_folders(registry, job), std::back_inserter(warnings));
    std::ranges::copy(warnings_of_unused_mounts(job, scale.ranks), std::back_inserter(warnings));
  }
  const Logger log = terminal_logger(job.options.verbosity);
  for (const auto& note : job.notes) log.write_verbatim(LogLevel::kInfo, "note: " + note);
  for (const auto& warning : warnings) log.write_verbatim(LogLevel::kWarning, "warning: " + warning);
  if (json) {
    fmt::print("{}", text_of({{"command", command},
                              {"ranks", scale.ranks},
                              {"hosts", scale.hosts},
                              {"plan", split(plan, "\n")},
                              {"warnings", warnings}}));
    return;
  }
  if (!command.empty()) fmt::print("Command:   {}\n", command);
  fmt::print("{}", plan);
}

int start_under_launcher(const Registry& registry, const LaunchOptions& options, bool json,
                         const Submit& submit, const Launched& launched) {
  const auto submission = [&](uint64_t ranks) {
    Submission job = submit(ranks);
    job.request.options.ranks = options.ranks;
    job.request.options.timeouts = apply_timeouts(options, job.request.settings, ranks);
    job.request.options.expected_mounts = expected_mounts(options);
    job.request.options.verbosity = options.verbosity;
    job.request.options.labels = options.labels;
    job.request.options.command = typed_command();
    job.results.json = json;
    return job;
  };
  // Some launchers do not tell, and then only MPI knows, once the ranks have met.
  const uint64_t ranks = launched.size > 0 ? launched.size : std::max<uint64_t>(options.ranks, 1);
  if (!options.dry_run)
    return run_as_rank(registry, submission, first_timeouts(registry, options, submit, ranks), json);
  if (launched.rank != 0) return 0;
  const Scale scale{.ranks = ranks, .hosts = parse_digits(environment("SLURM_JOB_NUM_NODES")).value_or(1)};
  print_plan(registry, make_checked_job(registry, submission(ranks).request, scale), scale, "", "", json);
  return 0;
}

void check_after_run_log(const LaunchOptions& options, const Job& job) {
  if (options.after_run.empty() || job.values.get<OutputSettings>().log_file != kAfterRunLog) return;
  throw usage_error(fmt::format("output.log_file is {}, where --after-run keeps its output", kAfterRunLog),
                    "give the log another name");
}

/// Runs the command of --after-run. A stop signal meanwhile becomes the outcome's error, so that the typed
/// command goes no further. The job's own result stays as it is.
void follow_up(const LaunchOptions& options, const Job& job, Outcome& outcome) {
  const DeferredStop stop;
  if (run_after_job(options.after_run, job, outcome)) return;
  const Error error = stopped_by(stop.take());
  terminal_logger(options.verbosity).write_verbatim(LogLevel::kError, error.text());
  outcome.status = error.status;
  outcome.error = error;
}

}  // namespace

uint64_t count_ranks(const LaunchOptions& options, const Hosts& hosts) {
  if (options.ranks > 0) return options.ranks;
  const std::string tasks = environment("SLURM_NTASKS");
  const bool is_all_digits = !tasks.empty() && tasks.find_first_not_of("0123456789") == std::string::npos;
  // Digits that do not parse are a number that is too large.
  const uint64_t slurm_tasks = is_all_digits ? parse_digits(tasks).value_or(UINT64_MAX) : 0;
  const bool slurm_decides = slurm_tasks > 0 && !options.hosts.any_named();
  const uint64_t ranks = slurm_decides ? slurm_tasks : total_slots(hosts);
  if (ranks <= kMostRanks) return ranks;
  const std::string asked =
      slurm_decides ? "SLURM_NTASKS asks for " + tasks : fmt::format("the hosts' slots add up to {}", ranks);
  throw usage_error(fmt::format("{} ranks, and the limit is {}", asked, kMostRanks),
                    "give the number of ranks with -n");
}

Timeouts apply_timeouts(const LaunchOptions& options, const Settings& settings, uint64_t ranks) {
  auto timeouts = settings.values("/").get<Timeouts>();
  timeouts.stall = options.stall_timeout.value_or(timeouts.stall);
  timeouts.start = options.start_timeout.value_or(timeouts.start);
  // The default, since a launcher takes longer the more ranks it starts.
  if (timeouts.start < 0) timeouts.start = 30 + (static_cast<double>(ranks) / 4);
  CommandWatch::set_timeout(timeouts.stall, Timeouts::stall_setting());
  return timeouts;
}

PlacedJob place_job(const Registry& registry, const LaunchOptions& options, const Hosts& hosts,
                    const JobRequest& request) {
  const uint64_t ranks = request.options.ranks;
  const Timeouts timeouts = apply_timeouts(options, request.settings, ranks);
  const Hosts placed = place_ranks(hosts, ranks);
  Job job = make_checked_job(registry, request, {.ranks = ranks, .hosts = placed.size()});
  check_after_run_log(options, job);
  if (!options.dry_run) sign_in(registry, job);
  job.options.timeouts = timeouts;
  job.options.labels = options.labels;
  job.options.command = typed_command();
  job.options.expected_mounts = expected_mounts(options);
  job.options.sends_live_samples = options.live != nullptr && !job.options.ends_after_checks;
  if (options.live && !options.dry_run) options.live->open(options.verbosity);
  return {.job = std::move(job), .hosts = placed};
}

std::string describe_plan(const Registry& registry, const Job& job, const Scale& scale) {
  return registry.kind(job.kind).make(job, registry)->describe(scale) + describe_dealing(job, scale.ranks) +
         describe_endpoints(registry, job);
}

Launch launch_on(const Registry& registry, const LaunchOptions& options, const Hosts& hosts) {
  return [&registry, options, hosts](const JobRequest& request, WriterOptions results) {
    const auto [job, placed] = place_job(registry, options, hosts, request);
    if (placed.size() < hosts.size())
      terminal_logger(options.verbosity)
          .write(LogLevel::kInfo, "note: only {} of the {} hosts get a rank", placed.size(), hosts.size());
    results.redraws_progress = terminal_can_redraw();
    results.live = options.live;
    Outcome outcome = launch_job(registry, job, request.settings, results, placed, options.hosts.launcher());
    follow_up(options, job, outcome);
    return outcome;
  };
}

int start_job(const Registry& registry, const LaunchOptions& options, bool json, const Submit& submit) {
  if (const auto launched = launched_by())
    return start_under_launcher(registry, options, json, submit, *launched);
  const Hosts named = options.hosts.hosts();
  const uint64_t ranks = count_ranks(options, named);
  auto [request, results] = submit(ranks);
  request.options.ranks = ranks;
  request.options.verbosity = options.verbosity;
  results.json = json;
  if (!options.dry_run) return launch_on(registry, options, named)(request, results).status;
  const Hosts hosts = place_ranks(named, ranks);
  const Scale scale{.ranks = ranks, .hosts = hosts.size()};
  const Job job = make_checked_job(registry, request, scale);
  const std::string command = command_line(rank_command(options.hosts.launcher(), hosts));
  const std::string series = options.runs > 0 ? describe_series(registry, request, scale, options.runs) : "";
  print_plan(registry, job, scale, command, series, json);
  return 0;
}

}  // namespace feedbench

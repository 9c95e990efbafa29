#include <fmt/core.h>

#include "app.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

double start_timeout(const Options& options, uint64_t ranks) {
  return options.start_timeout.value_or(30 + (static_cast<double>(ranks) / 4));
}

/// With no count given: what Slurm was asked for, or else one rank for each slot of each host.
uint64_t count_ranks(const Options& options, const Hosts& hosts) {
  if (options.ranks > 0) return options.ranks;
  const auto tasks = parse_digits(environment("SLURM_NTASKS"));
  if (tasks && options.hosts.empty() && options.hostfile.empty()) return *tasks;
  uint64_t slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  return slots;
}

}  // namespace

Job job_for(const Options& options, Settings settings) {
  return {.settings = std::move(settings),
          .base_folder = absolute_path("."),
          .ranks = options.ranks,
          .replace = options.replace,
          .drop_caches = options.drop_caches,
          .site_command = options.site_command,
          .stall_timeout = options.stall_timeout};
}

int start(const Options& options, const Prepare& prepare) {
  if (const auto launched = launched_by()) {
    const uint64_t ranks = launched->size;
    if (!options.dry_run) return run_as_rank([&] { return prepare(ranks); }, start_timeout(options, ranks));
    if (launched->rank != 0) return 0;
    const Job job = prepare(ranks).first;
    check_job(job, ranks);
    fmt::print("{}", describe_plan(job, ranks, parse_digits(environment("SLURM_JOB_NUM_NODES")).value_or(1)));
    return 0;
  }
  const Hosts named = find_hosts(options.hosts, options.hostfile);
  const uint64_t ranks = count_ranks(options, named);
  auto [job, recording] = prepare(ranks);
  job.ranks = ranks;
  check_job(job, ranks);
  const Hosts hosts = place_ranks(named, ranks);
  if (hosts.size() < named.size())
    fmt::print(stderr, "note: only {} of the {} hosts get a rank\n", hosts.size(), named.size());
  if (options.dry_run) {
    fmt::print("Command:   {}\n{}", command_line(rank_command(launcher_for(options), hosts)),
               describe_plan(job, ranks, hosts.size()));
    return 0;
  }
  recording.live = terminal_is_live();
  return launch_job(job, hosts, launcher_for(options), recording, start_timeout(options, ranks));
}

}  // namespace feedbench

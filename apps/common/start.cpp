#include <fmt/core.h>

#include "app.hpp"
#include "base/json.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

double start_timeout(const Options& options, uint64_t ranks) {
  return options.start_timeout.value_or(30 + (static_cast<double>(ranks) / 4));
}

void print_plan(const Options& options, const std::string& command, const Job& job, uint64_t ranks,
                uint64_t hosts) {
  const std::string plan = describe_plan(job, ranks, hosts);
  if (options.json)
    return fmt::print(
        "{}",
        text_of({{"command", command}, {"ranks", ranks}, {"hosts", hosts}, {"plan", split(plan, "\n")}}));
  fmt::print("{}{}", command.empty() ? "" : "Command:   " + command + "\n", plan);
}

}  // namespace

uint64_t count_ranks(const Options& options, const Hosts& hosts) {
  if (options.ranks > 0) return options.ranks;
  const auto tasks = parse_digits(environment("SLURM_NTASKS"));
  if (tasks && options.hosts.empty() && options.hostfile.empty()) return *tasks;
  uint64_t slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  return slots;
}

Launch launch_on(const Options& options, Hosts hosts) {
  return [&options, named = std::move(hosts)](const Job& job, RecorderOptions recording) {
    check_job(job, job.ranks);
    const Hosts placed = place_ranks(named, job.ranks);
    if (placed.size() < named.size())
      fmt::print(stderr, "note: only {} of the {} hosts get a rank\n", placed.size(), named.size());
    recording.live = terminal_is_live();
    return launch_job(job, placed, launcher_for(options), recording, start_timeout(options, job.ranks));
  };
}

Job job_for(const Options& options, Settings settings) {
  Job job{.settings = std::move(settings),
          .base_folder = absolute_path("."),
          .ranks = options.ranks,
          .replace = options.replace,
          .clear_caches = options.drop_caches ? CacheClearing::kBeforeEpoch : CacheClearing::kNever,
          .site_command = options.site_command,
          .stall_timeout = options.stall_timeout,
          .edition = options.edition,
          .stated_memory_gib = options.client_memory_gib};
  if (const Workload workload = job.workload(); workload.uses_s3()) job.s3 = s3_options_for(workload);
  return job;
}

int start(const Options& options, const Prepare& prepare) {
  const auto prepared = [&](uint64_t ranks) {
    auto both = prepare(ranks);
    both.second.json = options.json;
    return both;
  };
  if (const auto launched = launched_by()) {
    const uint64_t ranks = launched->size;
    if (!options.dry_run) return run_as_rank([&] { return prepared(ranks); }, start_timeout(options, ranks));
    if (launched->rank != 0) return 0;
    const Job job = prepare(ranks).first;
    check_job(job, ranks);
    print_plan(options, "", job, ranks, parse_digits(environment("SLURM_JOB_NUM_NODES")).value_or(1));
    return 0;
  }
  const Hosts named = find_hosts(options.hosts, options.hostfile);
  const uint64_t ranks = count_ranks(options, named);
  auto [job, recording] = prepared(ranks);
  job.ranks = ranks;
  if (!options.dry_run) return launch_on(options, named)(job, recording).status;
  check_job(job, ranks);
  const Hosts hosts = place_ranks(named, ranks);
  print_plan(options, command_line(rank_command(launcher_for(options), hosts)), job, ranks, hosts.size());
  return 0;
}

}  // namespace feedbench

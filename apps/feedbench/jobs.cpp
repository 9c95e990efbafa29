// The commands that run on ranks: datagen, run and doctor.

#include <fmt/core.h>

#include "cluster/mpi.hpp"
#include "commands.hpp"

namespace feedbench {
namespace {

using Prepare = std::function<std::pair<Job, RecorderOptions>()>;

Job job_for(const Options& options, Settings settings) {
  return {.settings = std::move(settings),
          .base_folder = absolute_path("."),
          .ranks = options.ranks,
          .replace = options.replace,
          .drop_caches = options.drop_caches,
          .before_epoch = options.before_epoch,
          .stall_timeout = options.stall_timeout};
}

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

int start(const Options& options, const Prepare& prepare) {
  const auto launched = launched_by();
  if (launched && !options.dry_run) return run_as_rank(prepare, start_timeout(options, launched->size));
  if (launched && launched->rank != 0) return 0;
  auto [job, recording] = prepare();
  const Hosts named = find_hosts(options.hosts, options.hostfile);
  job.ranks = launched ? launched->size : count_ranks(options, named);
  check_job(job, job.ranks);
  const Hosts hosts = place_ranks(named, job.ranks);
  if (hosts.size() < named.size())
    fmt::print(stderr, "note: only {} of the {} hosts get a rank\n", hosts.size(), named.size());
  if (options.dry_run) {
    if (!launched) fmt::print("Command:   {}\n", command_line(rank_command(launcher_for(options), hosts)));
    fmt::print("{}", describe_plan(job, job.ranks));
    return 0;
  }
  recording.live = terminal_is_live();
  return launch_job(job, hosts, launcher_for(options), recording, start_timeout(options, job.ranks));
}

Settings training_settings(const Options& options) {
  return load_settings(options, true, {"workflow.generate_data=False", "workflow.train=True"});
}

}  // namespace

int datagen(const Options& options) {
  Options one_by_default = options;
  if (!launched_by()) one_by_default.ranks = std::max<uint64_t>(options.ranks, 1);
  return start(one_by_default, [&] {
    RecorderOptions recording;
    if (!options.results_dir.empty()) recording.folder = options.results_dir;
    return std::pair(job_for(options, load_settings(options, false,
                                                    {"workflow.generate_data=True", "workflow.train=False"})),
                     recording);
  });
}

int run(const Options& options) {
  return start(options, [&] {
    const Job job = job_for(options, training_settings(options));
    const std::string folder =
        options.results_dir.empty() ? job.workload().output.folder : options.results_dir;
    return std::pair(job, RecorderOptions{.folder = folder, .require_au = options.require_au});
  });
}

int doctor(const Options& options) {
  return start(options, [&] {
    Job job = job_for(options, options.workload.empty() ? Settings() : training_settings(options));
    job.checks_only = true;
    job.has_workload = !options.workload.empty();
    return std::pair(job, RecorderOptions());
  });
}

}  // namespace feedbench

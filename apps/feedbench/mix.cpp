// The command that runs several jobs on one storage.

#include "mix/mix.hpp"

#include <fmt/format.h>

#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "measuring_flags.hpp"
#include "start.hpp"

namespace feedbench {
namespace {

constexpr const char* kMixExample = "resnet50_h100:64 llama3-8b:8";

struct MixOptions {
  Strings jobs;              ///< Each as WORKLOAD:RANKS.
  WorkloadOptions workload;  ///< For all jobs. It has no name.
  LaunchOptions launch;
  std::string results_dir;
  double duration_seconds = 0;
  bool json = false;
};

/// The overrides of the job with that number: those for all jobs, and then those written NUMBER:KEY=VALUE.
Strings params_of_job(const Strings& params, uint64_t number, uint64_t jobs) {
  Strings for_all;
  Strings own;
  for (const std::string& param : params) {
    const size_t colon = param.find(':');
    const std::optional<uint64_t> job =
        colon == std::string::npos ? std::nullopt : parse_digits(param.substr(0, colon));
    if (!job) {
      for_all.push_back(param);
    } else if (*job == 0 || *job > jobs) {
      throw usage_error(fmt::format("an override is for job {}, which the mix does not have", *job),
                        fmt::format("number the jobs from 1 to {}", jobs));
    } else if (*job == number) {
      own.push_back(param.substr(colon + 1));
    }
  }
  for_all.insert(for_all.end(), own.begin(), own.end());
  return for_all;
}

JobRequest request_of_job(const Registry& registry, const MixOptions& options, size_t index) {
  const std::string& typed = options.jobs[index];
  const size_t colon = typed.rfind(':');
  const uint64_t ranks = colon == std::string::npos ? 0 : parse_digits(typed.substr(colon + 1)).value_or(0);
  if (colon == 0 || ranks == 0 || ranks > kMostRanks) {
    throw usage_error(fmt::format("the job {} is not a workload, a colon and a number of ranks from 1 to {}",
                                  typed, kMostRanks),
                      fmt::format("write the jobs as in `feedbench mix {}`", kMixExample));
  }

  WorkloadOptions workload = options.workload;
  workload.name = typed.substr(0, colon);
  // As in resnet50_h100, the name has its own.
  if (contains(workload.name, "_")) workload.accelerator.clear();
  workload.params = params_of_job(options.workload.params, index + 1, options.jobs.size());
  JobRequest request = request_of(registry, kind_to_measure(registry, workload), workload, ranks);
  if (registry.kind(request.kind).role != Kind::Role::kMeasures) {
    throw usage_error(
        fmt::format("{} is of the kind {}, which measures nothing", name_job(index, request), request.kind),
        "leave the keys kind and workflow to the command");
  }
  request.options.ranks = ranks;
  request.options.verbosity = options.launch.verbosity;
  return request;
}

int mix(const Registry& registry, const MixOptions& options) {
  if (launched_by()) throw usage_error("mix launches its own ranks", "type it with no launcher in front");
  if (options.jobs.size() < 2 || options.jobs.size() > kMostMixJobs) {
    throw usage_error(
        fmt::format("a mix takes from 2 to {} jobs, and this has {}", kMostMixJobs, options.jobs.size()),
        fmt::format("name them before --param and --hosts, as in `feedbench mix {}`", kMixExample));
  }

  const Hosts hosts = options.launch.hosts.hosts();
  MixRequest request{.duration_seconds = options.duration_seconds,
                     .launcher = options.launch.hosts.launcher(),
                     .live = options.launch.live,
                     .after_run = options.launch.after_run};
  for (size_t index = 0; index < options.jobs.size(); ++index)
    request.jobs.push_back(request_of_job(registry, options, index));
  request.place = [&](const JobRequest& job) { return place_job(registry, options.launch, hosts, job); };
  request.folder = [&] {
    return options.results_dir.empty() ? new_results_folder("mix") : options.results_dir;
  };
  if (!options.launch.dry_run)
    return print(run_mix(registry, request), options.json, options.launch.verbosity);

  const auto describe = [&](const Job& job, const Scale& scale) {
    return describe_plan(registry, job, scale);
  };
  return print(plan_mix(registry, request, describe), options.json, options.launch.verbosity);
}

}  // namespace

Subcommand add_mix_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<MixOptions>();
  CLI::App& command = add_command(
      program, "mix", "Run several jobs alone and then together, and show what each lost",
      fmt::format(
          "{} --duration 10m -p dataset.data_folder=/mnt/data checkpoint.checkpoint_folder=/mnt/saves",
          kMixExample));
  command.add_option("jobs", options->jobs, "Each job's workload, by name or as a YAML file, and its ranks")
      ->type_name("WORKLOAD:N");
  command
      .add_option("-g,--accelerator-type", options->workload.accelerator,
                  "For each built-in model that names none")
      ->type_name("NAME");
  command
      .add_option("-p,--param", options->workload.params,
                  "Override a key of all jobs, or as 2:KEY=VALUE of the second")
      ->type_name("KEY=VALUE");
  add_checked_flag(
      command, "--duration", "TIME", "Of each run, such as 90s or 30m. Default: as the workloads say",
      [options](const std::string& typed) { options->duration_seconds = parse_duration(typed); });
  add_json_flag(command, options->json);
  add_path_flag(command, "-r,--results-dir", "FOLDER", "Where results go. Default: results/mix/DATE-TIME",
                options->results_dir);
  add_keep_caches_flag(command, "before each run", options->workload);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_measuring_flags(command, options->launch);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return mix(registry, *options); }};
}

}  // namespace feedbench

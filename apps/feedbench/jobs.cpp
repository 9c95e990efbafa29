// The commands that run on ranks.

#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "rules/subset.hpp"

namespace feedbench {
namespace {

std::string named_folder(const Options& options, const Job& job) {
  return options.results_dir.empty() ? job.workload().output.folder : options.results_dir;
}

std::pair<Job, RecorderOptions> recorded(const Options& options, Settings settings) {
  const Job job = job_for(options, std::move(settings));
  return {job, {.folder = named_folder(options, job), .require_au = options.require_au}};
}

Options with_one_rank_by_default(Options options) {
  if (!launched_by()) options.ranks = std::max<uint64_t>(options.ranks, 1);
  return options;
}

int run_several(const Options& options) {
  if (launched_by())
    throw usage_error("--runs launches its own ranks for each run", "type it with no launcher in front");
  const Hosts hosts = find_hosts(options.hosts, options.hostfile);
  auto [job, recording] = recorded(options, training_settings(options));
  job.ranks = count_ranks(options, hosts);
  job.must_count = !options.category.empty();
  check_job(job, job.ranks);
  if (!job.workload().dataset.keep_files)
    throw usage_error("--runs reads the dataset many times", "set dataset.keep_files=true");
  Options report = options;
  recording.folder = report.output_dir = report.results_dir = results_folder_for(options, job);
  recording.results_to_errors = options.json;
  const int status = run_series(job, recording, options.runs, launch_on(options, hosts));
  if (status == 0 || status == kExitMissedTarget) reportgen(report);
  return status;
}

}  // namespace

std::string results_folder_for(const Options& options, const Job& job) {
  const std::string named = named_folder(options, job);
  return named.empty() ? new_results_folder(job.settings) : named;
}

Settings training_settings(const Options& options) {
  return load_settings(options, true, {"workflow.generate_data=False", "workflow.train=True"});
}

Settings checkpoint_settings(const Options& options, uint64_t ranks) {
  Strings set = subset_overrides(Settings::load(options.workload, options.accelerator, false), ranks);
  set.insert(set.begin(),
             {"workflow.generate_data=False", "workflow.train=False", "workflow.checkpoint=True"});
  return load_settings(options, false, set);
}

Settings folder_settings(const Options& options) {
  Settings settings = load_settings(options, false);
  if (!options.folder.empty()) settings.apply("dataset.data_folder=" + options.folder);
  return settings;
}

int datagen(const Options& options) {
  return start(with_one_rank_by_default(options), [&](uint64_t) {
    RecorderOptions recording;
    if (!options.results_dir.empty()) recording.folder = options.results_dir;
    return std::pair(job_for(options, load_settings(options, false,
                                                    {"workflow.generate_data=True", "workflow.train=False"})),
                     recording);
  });
}

int verify(const Options& options) {
  return start(with_one_rank_by_default(options), [&](uint64_t) {
    if (options.folder.empty() && options.workload.empty() && options.params.empty())
      throw usage_error("verify needs a dataset", "give its folder, or its workload");
    Job job = job_for(options, folder_settings(options));
    job.verifies = true;
    return std::pair(job, RecorderOptions());
  });
}

int run(const Options& options) {
  if (options.runs > 0 && !options.dry_run) return run_several(options);
  return start(options, [&](uint64_t) { return recorded(options, training_settings(options)); });
}

int checkpoint(const Options& options) {
  return start(options,
               [&](uint64_t ranks) { return recorded(options, checkpoint_settings(options, ranks)); });
}

int doctor(const Options& options) {
  return start(options, [&](uint64_t ranks) {
    const bool has_workload = !options.workload.empty();
    const bool saves_only = has_workload && load_settings(options, false).resolve("/").checkpoints_only();
    Job job = job_for(options, saves_only     ? checkpoint_settings(options, ranks)
                               : has_workload ? training_settings(options)
                                              : Settings());
    job.checks_only = true;
    job.has_workload = has_workload;
    return std::pair(job, RecorderOptions());
  });
}

}  // namespace feedbench

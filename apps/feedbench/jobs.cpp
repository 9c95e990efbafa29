// The commands that run on ranks.

#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "rules/subset.hpp"

namespace feedbench {
namespace {

Settings training_settings(const Options& options) {
  return load_settings(options, true, {"workflow.generate_data=False", "workflow.train=True"});
}

std::pair<Job, RecorderOptions> recorded(const Options& options, Settings settings) {
  const Job job = job_for(options, std::move(settings));
  const std::string folder = options.results_dir.empty() ? job.workload().output.folder : options.results_dir;
  return {job, {.folder = folder, .require_au = options.require_au}};
}

}  // namespace

Settings checkpoint_settings(const Options& options, uint64_t ranks) {
  Strings set = subset_overrides(Settings::load(options.workload, options.accelerator, false), ranks);
  set.insert(set.begin(),
             {"workflow.generate_data=False", "workflow.train=False", "workflow.checkpoint=True"});
  return load_settings(options, false, set);
}

int datagen(const Options& options) {
  Options one_by_default = options;
  if (!launched_by()) one_by_default.ranks = std::max<uint64_t>(options.ranks, 1);
  return start(one_by_default, [&](uint64_t) {
    RecorderOptions recording;
    if (!options.results_dir.empty()) recording.folder = options.results_dir;
    return std::pair(job_for(options, load_settings(options, false,
                                                    {"workflow.generate_data=True", "workflow.train=False"})),
                     recording);
  });
}

int run(const Options& options) {
  return start(options, [&](uint64_t) { return recorded(options, training_settings(options)); });
}

int checkpoint(const Options& options) {
  return start(options,
               [&](uint64_t ranks) { return recorded(options, checkpoint_settings(options, ranks)); });
}

int doctor(const Options& options) {
  return start(options, [&](uint64_t ranks) {
    Job job = job_for(options, {});
    job.checks_only = true;
    job.has_workload = !options.workload.empty();
    if (job.has_workload) {
      const bool saves_only = load_settings(options, false).resolve("/").checkpoints_only();
      job.settings = saves_only ? checkpoint_settings(options, ranks) : training_settings(options);
    }
    return std::pair(job, RecorderOptions());
  });
}

}  // namespace feedbench

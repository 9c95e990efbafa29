// The commands that make and check a dataset.

#include <fmt/format.h>

#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "dataset/spec.hpp"
#include "flags.hpp"
#include "mlperf/dlio_summary.hpp"
#include "start.hpp"

namespace feedbench {
namespace {

LaunchOptions with_one_rank_by_default(LaunchOptions launch) {
  if (!launched_by()) launch.ranks = std::max<uint64_t>(launch.ranks, 1);
  return launch;
}

void add_processes_flag(CLI::App& command, uint64_t& ranks) {
  add_count_flag(command, "-n,--num-parallel", "Processes over all hosts. Default: 1", ranks);
}

struct DatagenOptions {
  WorkloadOptions workload{.accelerator_matters = false};
  LaunchOptions launch;
  RuleOptions rules;
  std::string results_dir;
  bool replace = false;
  bool json = false;
};

const Kind& kind_to_generate(const Registry& registry, const WorkloadOptions& workload) {
  const Kind* named = registry.named_kind(load_settings(registry, workload));
  if (named == nullptr) return registry.kind(kDatagenKind);
  if (named->generated_by.empty())
    throw usage_error(fmt::format("a workload of the kind {} needs no datagen", named->name),
                      "go straight to `feedbench run`");
  return registry.kind(named->generated_by);
}

int datagen(const Registry& registry, const DatagenOptions& options) {
  return start_job(registry, with_one_rank_by_default(options.launch), options.json, [&](uint64_t ranks) {
    Submission job{.request = request_of(registry, kind_to_generate(registry, options.workload),
                                         options.workload, ranks)};
    job.request.options.replace = options.replace;
    apply_rules(registry, options.rules, job.request);
    if (!options.results_dir.empty()) job.results.folder = options.results_dir;
    return job;
  });
}

struct VerifyOptions {
  std::string folder;
  WorkloadOptions workload{.accelerator_matters = false};
  LaunchOptions launch;
  bool json = false;
};

const Kind& kind_to_verify(const Registry& registry, const WorkloadOptions& workload) {
  const Kind* own = registry.kind_of(load_settings(registry, workload));
  if (own == nullptr) return registry.kind(kVerifyKind);
  if (own->verified_by.empty()) {
    throw usage_error("this workload has no dataset on storage to verify",
                      fmt::format("a benchmark of the kind {} verifies what it reads as it runs", own->name));
  }
  return registry.kind(own->verified_by);
}

int verify(const Registry& registry, const VerifyOptions& options) {
  return start_job(registry, with_one_rank_by_default(options.launch), options.json, [&](uint64_t ranks) {
    WorkloadOptions workload = options.workload;
    if (options.folder.empty() && workload.name.empty() && workload.params.empty())
      throw usage_error("verify needs a dataset", "give its folder, or its workload");
    if (!options.folder.empty()) workload.flag_params.emplace_back(kDataFolderKey, options.folder);
    return Submission{.request = request_of(registry, kind_to_verify(registry, workload), workload, ranks)};
  });
}

}  // namespace

Subcommand add_datagen_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<DatagenOptions>();
  CLI::App& command = add_command(program, "datagen", "Generate a dataset, or resume, repair or extend one",
                                  example_with_dataset("-w resnet50 -n 8"));
  add_workload_flags(command, options->workload, Presence::kRequired);
  add_json_flag(command, options->json);
  add_processes_flag(command, options->launch.ranks);
  add_path_flag(command, "-r,--results-dir", "FOLDER", "Keep the summary, the log and the configuration here",
                options->results_dir);
  command.add_flag("--replace", options->replace,
                   "First delete the dataset that feedbench has written in that folder");
  add_rule_flags(command, options->rules);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return datagen(registry, *options); }};
}

Subcommand add_verify_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<VerifyOptions>();
  CLI::App& command = add_command(program, "verify", "Check every file of a dataset, and name the bad ones",
                                  "/mnt/data -n 8");
  add_folder_argument(command, "The data folder. Default: the workload's", options->folder);
  add_workload_flags(command, options->workload, Presence::kOptional);
  add_json_flag(command, options->json);
  add_processes_flag(command, options->launch.ranks);
  add_numa_flag(command, options->workload);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return verify(registry, *options); }};
}

}  // namespace feedbench

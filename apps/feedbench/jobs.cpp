// The commands that measure, and the one that checks that they could.

#include <fmt/format.h>

#include "bench/ceiling.hpp"
#include "commands.hpp"
#include "measuring_flags.hpp"
#include "mlperf/dlio_summary.hpp"
#include "series.hpp"

namespace feedbench {
namespace {

CacheClearing cache_clearing_for(bool drop_caches) {
  return drop_caches ? CacheClearing::kBeforeEpoch : CacheClearing::kNever;
}

struct RunOptions {
  WorkloadOptions workload;
  LaunchOptions launch;
  RuleOptions rules;
  std::string results_dir;
  bool require_au = false;
  bool explain = false;
  bool drop_caches = false;
  std::string before_epoch;
  bool starts_over = false;
  bool json = false;
};

Submission submit_run(const Registry& registry, const RunOptions& options, uint64_t ranks) {
  JobRequest request = request_of(registry, kind_to_run(registry, options.workload), options.workload, ranks);
  request.options.clear_caches = cache_clearing_for(options.drop_caches);
  request.options.hook = options.before_epoch;
  // The probes show whether a flat-out run has reached the ceiling, which its own reads often cannot.
  request.options.explain = options.explain || request.settings.values("/").get<FlatOutSettings>().is_on;
  apply_rules(registry, options.rules, request);
  return {.request = request,
          .results = {.folder = named_results_folder(options.results_dir, request.settings),
                      .require_goal = options.require_au}};
}

/// `options` are those of `run` or of `checkpoint`.
SeriesOptions series_options_of(const auto& options) {
  return {.launch = options.launch,
          .rules = options.rules,
          .results_dir = options.results_dir,
          .starts_over = options.starts_over,
          .json = options.json};
}

int run(const Registry& registry, const RunOptions& options) {
  return start_job_or_series(registry, series_options_of(options),
                             [&](uint64_t ranks) { return submit_run(registry, options, ranks); });
}

struct CheckpointOptions {
  WorkloadOptions workload{.accelerator_matters = false};
  LaunchOptions launch;
  RuleOptions rules;
  std::string results_dir;
  bool drop_caches = false;
  std::string between_phases;
  bool starts_over = false;
  bool json = false;
};

int checkpoint(const Registry& registry, const CheckpointOptions& options) {
  return start_job_or_series(registry, series_options_of(options), [&](uint64_t ranks) {
    JobRequest request = request_of(registry, registry.kind(kCheckpointKind), options.workload, ranks);
    const Kind* named = registry.named_kind(request.settings);
    if (named != nullptr && named->name != request.kind)
      throw usage_error("this workload is of the kind " + named->name,
                        "use `feedbench run`, or pass --param kind=checkpoint");
    request.options.clear_caches = cache_clearing_for(options.drop_caches);
    request.options.hook = options.between_phases;
    apply_rules(registry, options.rules, request);
    return Submission{.request = request,
                      .results = {.folder = named_results_folder(options.results_dir, request.settings)}};
  });
}

struct DoctorOptions {
  WorkloadOptions workload;
  LaunchOptions launch;
  RuleOptions rules;
  bool json = false;
};

int doctor(const Registry& registry, const DoctorOptions& options) {
  return start_job(registry, options.launch, options.json, [&](uint64_t ranks) {
    JobRequest request{.settings = Settings(registry.keys()), .options = {.base_folder = absolute_path(".")}};
    for (const auto& [key, text] : options.workload.flag_params) request.settings.set(key, text);
    if (!options.workload.name.empty()) {
      request = request_of(registry, kind_to_measure(registry, options.workload), options.workload, ranks);
      apply_rules(registry, options.rules, request);
    }
    request.options.checks_only = true;
    return Submission{.request = request};
  });
}

void add_accelerators_flag(CLI::App& command, uint64_t& ranks) {
  add_count_flag(command, "-n,--num-accelerators", "Accelerators over all hosts. Default: one for each host",
                 ranks);
}

/// Adds a flag that stands for a workload key.
void add_key_flag(CLI::App& command, const char* name, const char* value_name, const char* help,
                  const std::string& key, WorkloadOptions& workload) {
  const auto set = [&workload, key](const std::string& typed) {
    workload.flag_params.emplace_back(key, typed);
  };
  add_checked_flag(command, name, value_name, help, set);
}

}  // namespace

const Kind& kind_to_run(const Registry& registry, const WorkloadOptions& workload) {
  const Kind* named = registry.named_kind(load_settings(registry, workload));
  return named == nullptr ? registry.kind(kTrainKind) : *named;
}

const Kind& kind_to_measure(const Registry& registry, const WorkloadOptions& workload) {
  const Kind* own = registry.kind_of(load_settings(registry, workload));
  return own != nullptr && own->role == Kind::Role::kMeasures ? *own : registry.kind(kTrainKind);
}

std::string named_results_folder(const std::string& flag, const Settings& settings) {
  return flag.empty() ? settings.values("/").get<OutputSettings>().folder : flag;
}

std::string results_folder_for(const std::string& flag, const Settings& settings) {
  const std::string named = named_results_folder(flag, settings);
  return named.empty() ? new_results_folder(settings) : named;
}

Subcommand add_run_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command =
      add_command(program, "run", "Run a workload; for training, measure accelerator utilization (AU)",
                  example_with_dataset("--hosts a,b -w resnet50 -g h100 -n 32 -r run1"));
  add_workload_flags(command, options->workload, Presence::kRequired);
  add_json_flag(command, options->json);
  add_accelerators_flag(command, options->launch.ranks);
  add_results_flag(command, options->results_dir);
  add_duration_flag(command, options->workload);
  add_count_flag(command, "--runs",
                 "Make N runs, with the warm-up and cache clearing of the rules, and report their mean",
                 options->launch.runs);
  add_start_over_flag(command, options->starts_over);
  command.add_flag_callback(
      "--flat-out", [options] { options->workload.flag_params.emplace_back(kFlatOutKey, "true"); },
      "Read with no compute time, and measure the storage's ceiling and its idle latency");
  command.add_flag("--require-au", options->require_au,
                   "Exit with 3 when AU misses its target, or goodput or a latency if it has one");
  command.add_flag("--explain", options->explain,
                   "If the run misses its target, probe the storage afterwards to find out why");
  command.add_flag("--drop-caches", options->drop_caches,
                   "Clear every host's page cache before each epoch, untimed");
  add_keep_caches_flag(command,
                       "with --runs, before each run (v1.0) or epoch (v3.0). --flat-out clears them of the "
                       "dataset before each epoch, and wholly if it has over 20,000 files",
                       options->workload);
  add_before_epoch_flag(command, options->before_epoch);
  add_memory_flag(command, options->rules.client_memory_gib);
  add_rule_flags(command, options->rules);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_measuring_flags(command, options->launch);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, &command, options] {
            refuse_both(command, "--flat-out", "--require-au");
            refuse_both(command, "--drop-caches", "--no-drop-caches");
            return run(registry, *options);
          }};
}

Subcommand add_checkpoint_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<CheckpointOptions>();
  WorkloadOptions& workload = options->workload;
  CLI::App& command = add_command(program, "checkpoint", "Save and load the checkpoints of a large model",
                                  "-w llama3-8b -n 8 --checkpoint-folder /mnt/checkpoints "
                                  "--num-checkpoints-write 3 --num-checkpoints-read 3");
  add_workload_flags(command, workload, Presence::kRequired);
  add_json_flag(command, options->json);
  add_count_flag(command, "-n,--num-accelerators,--num-processes",
                 "Ranks over all hosts. With 8, a larger llama model saves only one host's share",
                 options->launch.ranks);
  add_results_flag(command, options->results_dir);
  add_key_flag(command, "--checkpoint-folder", "FOLDER", "Where checkpoints go, on the storage under test",
               "checkpoint.checkpoint_folder", workload);
  add_key_flag(command, "--num-checkpoints-write", "N", "How many to save; 0 only loads",
               "checkpoint.num_checkpoints_write", workload);
  add_key_flag(command, "--num-checkpoints-read", "N", "How many to load; 0 only saves",
               "checkpoint.num_checkpoints_read", workload);
  add_duration_flag(command, workload);
  add_count_flag(command, "--runs", "Make N runs, and report on all their saves and loads",
                 options->launch.runs);
  add_start_over_flag(command, options->starts_over);
  add_key_flag(command, "--keep-last", "N", "Remove all but the last N checkpoints as the run goes",
               "checkpoint.keep_last", workload);
  command.add_flag("--drop-caches", options->drop_caches,
                   "Before each load, clear the whole page cache and not only its files");
  add_keep_caches_flag(command, "of a checkpoint's files before it is loaded", workload);
  command
      .add_option("--between-phases", options->between_phases,
                  "A hook script to run on every host before the loads, timed")
      ->type_name("COMMAND");
  add_rule_flags(command, options->rules);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_measuring_flags(command, options->launch);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, &command, options] {
            refuse_both(command, "--drop-caches", "--no-drop-caches");
            return checkpoint(registry, *options);
          }};
}

Subcommand add_doctor_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::App& command =
      add_command(program, "doctor", "Check the hosts and, given a workload, all that a run needs",
                  example_with_dataset("--hosts a,b -w resnet50 -g h100"));
  add_workload_flags(command, options->workload, Presence::kOptional);
  add_json_flag(command, options->json);
  add_accelerators_flag(command, options->launch.ranks);
  add_rule_flags(command, options->rules);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return doctor(registry, *options); }};
}

}  // namespace feedbench

// The commands that make, check and describe a dataset.

#include <fmt/core.h>

#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"
#include "flags.hpp"
#include "mlperf/dlio_summary.hpp"
#include "os/command_watch.hpp"
#include "start.hpp"
#include "storage/metered.hpp"

namespace feedbench {
namespace {

constexpr const char* kVerifyKind = "verify";

LaunchOptions with_one_rank_by_default(LaunchOptions launch) {
  if (!launched_by()) launch.ranks = std::max<uint64_t>(launch.ranks, 1);
  return launch;
}

Flag processes_flag(uint64_t& ranks) {
  return count_flag("-n,--num-parallel", "Processes over all hosts. Default: 1", ranks);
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
  return start(registry, with_one_rank_by_default(options.launch), options.json, [&](uint64_t ranks) {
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
  return start(registry, with_one_rank_by_default(options.launch), options.json, [&](uint64_t ranks) {
    WorkloadOptions workload = options.workload;
    if (options.folder.empty() && workload.name.empty() && workload.params.empty())
      throw usage_error("verify needs a dataset", "give its folder, or its workload");
    if (!options.folder.empty()) workload.flag_params.emplace_back(kDataFolderKey, options.folder);
    return Submission{.request = request_of(registry, kind_to_verify(registry, workload), workload, ranks)};
  });
}

struct DescribeOptions {
  std::string folder;
  Strings params;
  std::optional<double> stall_timeout;
  bool json = false;
};

Strings keys_of_manifest(const Registry& registry, const DatasetSpec& spec) {
  const DatasetKind& kind = spec.kind;
  return {
      "dataset.format=" + kind.format,
      "dataset.compression=" + kind.encoding.compression,
      fmt::format("dataset.num_files_train={}", spec.files[kTrain]),
      fmt::format("dataset.num_files_eval={}", spec.files[kValid]),
      fmt::format("dataset.num_samples_per_file={}", kind.samples_per_file),
      fmt::format("dataset.record_length_bytes={}", kind.record_length),
      fmt::format("dataset.record_length_bytes_stdev={}", kind.record_length_stdev),
      "reader.data_loader=" + loader_for(registry.loaders, find_format(registry.formats, kind.format)).name};
}

Strings keys_of_own_files(const Registry& registry, const OwnFiles& files) {
  const Format& format = format_of_source(registry.formats, Format::Source::kOwnFiles);
  const auto [mean, deviation] = size_spread(files);
  return {"dataset.format=" + format.name,
          fmt::format("dataset.num_files_train={}", files.size()),
          fmt::format("dataset.record_length_bytes={:.2f}", std::max(mean, 1.0)),
          fmt::format("dataset.record_length_bytes_stdev={:.0f}", deviation),
          "reader.data_loader=" + loader_for(registry.loaders, format).name,
          fmt::format("reader.batch_size={}", std::clamp<size_t>(files.size() / 64, 1, 32))};
}

int describe(const Registry& registry, const DescribeOptions& options) {
  const WorkloadOptions workload{.params = options.params, .flag_params = {{kDataFolderKey, options.folder}}};
  const Job job =
      resolve_and_complete(registry, request_of(registry, registry.kind(kVerifyKind), workload, 1));
  apply_timeouts({.stall_timeout = options.stall_timeout}, load_settings(registry, workload), 1);
  const auto storage = std::make_unique<MeteredStorage>(registry.measured_backend(job).open(job.values, {}),
                                                        CommandWatch::activities());
  const Dataset dataset = Dataset::of(job.values, registry.formats);
  const auto manifest = dataset.file_list.empty() ? read_manifest(*storage, dataset.folder) : std::nullopt;
  const OwnData own = manifest ? OwnData() : find_own_files(*storage, dataset.folder, dataset.file_list);
  for (const auto& note : own.notes) fmt::print(stderr, "note: {}\n", note);
  const Strings measured =
      manifest ? keys_of_manifest(registry, manifest->spec) : keys_of_own_files(registry, own.files);
  const Strings guessed =
      split("reader.read_threads=4 reader.sample_shuffle=seed train.epochs=1 train.computation_time=0.05");

  Settings draft(registry.keys());
  draft.set("model.name", dataset.folder.substr(dataset.folder.rfind('/') + 1));
  draft.set(kDataFolderKey, dataset.folder);
  for (const Strings* assignments : {&measured, &guessed, &options.params}) {
    for (const auto& assignment : *assignments) draft.apply(assignment);
  }
  constexpr const char* kComment =
      "# The dataset's keys were measured. The reader's keys and the compute time of a step are guesses: set "
      "those "
      "of your job.\n# Then: feedbench run -w THIS_FILE -n ACCELERATORS\n";
  fmt::print("{}", options.json ? draft.to_json() : kComment + draft.to_yaml());
  return 0;
}

}  // namespace

Subcommand datagen_command(const Registry& registry) {
  const auto options = std::make_shared<DatagenOptions>();
  const Flags own{
      json_flag(options->json), processes_flag(options->launch.ranks),
      path_flag("-r,--results-dir", "FOLDER", "Keep the summary, the log and the configuration here",
                options->results_dir),
      switch_flag("--replace", "First delete the dataset that feedbench has written in that folder",
                  options->replace)};
  return {.name = "datagen",
          .help = "Generate a dataset, or resume, repair or extend one",
          .example = std::string("-w resnet50 -n 8 ") + kExampleData,
          .flags = workload_flags(options->workload, Presence::kRequired) + own + rule_flags(options->rules) +
                   job_flags(options->launch),
          .run = [&registry, options] { return datagen(registry, *options); }};
}

Subcommand verify_command(const Registry& registry) {
  const auto options = std::make_shared<VerifyOptions>();
  return {
      .name = "verify",
      .help = "Check every file of a dataset, and name the bad ones",
      .example = "/mnt/data -n 8",
      .flags = Flags{location_flag("folder", "The data folder. Default: the workload's", options->folder)} +
               workload_flags(options->workload, Presence::kOptional) +
               Flags{json_flag(options->json), processes_flag(options->launch.ranks)} +
               job_flags(options->launch),
      .run = [&registry, options] { return verify(registry, *options); }};
}

Subcommand describe_command(const Registry& registry) {
  const auto options = std::make_shared<DescribeOptions>();
  const std::string help = "A folder, or " + listed(url_forms(registry.backends), "or");
  return {.name = "describe",
          .help = "Draft the workload file for a folder of your own",
          .example = "/mnt/images > mine.yaml",
          .flags = {required(location_flag("folder", help, options->folder)), params_flag(options->params),
                    json_flag(options->json), stall_timeout_flag(options->stall_timeout)},
          .run = [&registry, options] { return describe(registry, *options); }};
}

}  // namespace feedbench

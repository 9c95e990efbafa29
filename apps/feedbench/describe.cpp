// The command that drafts a workload file for a folder of data.

#include <fmt/format.h>

#include "commands.hpp"
#include "dataset/dataset.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"
#include "flags.hpp"
#include "os/command_watch.hpp"
#include "results/console.hpp"
#include "start.hpp"
#include "storage/metered.hpp"

namespace feedbench {
namespace {

constexpr const char* kDraftComment =
    "# The dataset's keys were measured. The reader's keys and the compute time of a step are guesses: set "
    "those "
    "of your job.\n"
    "# Then: feedbench run -w THIS_FILE -n ACCELERATORS\n";

struct DescribeOptions {
  std::string folder;
  Strings params;
  std::optional<double> stall_timeout;
  bool json = false;
};

/// The overrides that describe a dataset which feedbench has generated.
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

/// The overrides that describe a user's own files, each of which is one sample.
Strings keys_of_own_files(const Registry& registry, const OwnFiles& files) {
  const Format& format = format_of_source(registry.formats, Format::Source::kOwnFiles);
  const auto [mean, deviation] = size_spread(files);
  // A usual batch of 32, or a smaller one that still gives an epoch 64 steps.
  const size_t batch_size = std::clamp<size_t>(files.size() / 64, 1, 32);
  return {"dataset.format=" + format.name,
          fmt::format("dataset.num_files_train={}", files.size()),
          fmt::format("dataset.record_length_bytes={:.2f}", std::max(mean, 1.0)),
          fmt::format("dataset.record_length_bytes_stdev={:.0f}", deviation),
          "reader.data_loader=" + loader_for(registry.loaders, format).name,
          fmt::format("reader.batch_size={}", batch_size)};
}

int describe(const Registry& registry, const DescribeOptions& options) {
  const WorkloadOptions workload{.params = options.params, .flag_params = {{kDataFolderKey, options.folder}}};
  Job job = resolve_and_complete(registry, request_of(registry, registry.kind(kVerifyKind), workload, 1));
  sign_in(registry, job);
  const Timeouts timeouts =
      apply_timeouts({.stall_timeout = options.stall_timeout}, load_settings(registry, workload), 1);
  const StorageClient client{.log = terminal_logger(Verbosity::kNormal), .stall_seconds = timeouts.stall};
  const auto storage = std::make_unique<MeteredStorage>(
      registry.measured_backend(job).open(job.values, client), CommandWatch::activities());
  const Dataset dataset = Dataset::of(job.values, registry.formats);
  const auto manifest = dataset.file_list.empty() ? read_manifest(*storage, dataset.folder) : std::nullopt;
  const OwnData own = manifest ? OwnData() : find_own_files(*storage, dataset);
  for (const auto& note : own.notes) fmt::print(stderr, "note: {}\n", note);
  const Strings measured =
      manifest ? keys_of_manifest(registry, manifest->spec) : keys_of_own_files(registry, own.files);
  const Strings guessed = {"reader.read_threads=4", "reader.sample_shuffle=seed", "train.epochs=1",
                           "train.computation_time=0.05"};

  Settings draft(registry.keys());
  draft.set("model.name", dataset.folder.substr(dataset.folder.rfind('/') + 1));
  draft.set(kDataFolderKey, dataset.folder);
  for (const Strings* assignments : {&measured, &guessed, &options.params}) {
    for (const auto& assignment : *assignments) draft.apply(assignment);
  }
  fmt::print("{}", options.json ? draft.to_json() : kDraftComment + draft.to_yaml());
  return 0;
}

}  // namespace

Subcommand add_describe_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<DescribeOptions>();
  CLI::App& command = add_command(program, "describe", "Draft the workload file for a folder of your own",
                                  "/mnt/images > mine.yaml");
  const std::string help = "A folder, or " + listed(url_forms(registry.backends), "or");
  add_folder_argument(command, help, options->folder)->required();
  add_param_flag(command, options->params);
  add_json_flag(command, options->json);
  add_stall_timeout_flag(command, options->stall_timeout);
  return {.parser = &command, .run = [&registry, options] { return describe(registry, *options); }};
}

}  // namespace feedbench

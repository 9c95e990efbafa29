// The commands that show workloads.

#include <fmt/core.h>

#include "base/json.hpp"
#include "commands.hpp"
#include "config/keys.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"

namespace feedbench {
namespace {

void print(const Settings& settings, const Options& options, const std::string& comment = {}) {
  fmt::print("{}", options.json ? settings.to_json() : comment + settings.to_yaml());
}

std::string keys_json() {
  Json keys = Json::array();
  for (const Key& key : key_table()) {
    const char* effect = key.effect == Key::Effect::kHonoured ? "honoured"
                         : key.effect == Key::Effect::kNone   ? "none"
                                                              : "refused";
    keys.push_back({{"key", key.name},
                    {"default", key.fallback},
                    {"help", key.help},
                    {"older_spellings", key.older_spellings},
                    {"effect", effect}});
  }
  return text_of(keys);
}

/// The keys for a dataset that feedbench wrote, or else for any files.
Strings dataset_keys(Storage& storage, const Workload::Dataset& data) {
  if (const auto manifest = data.file_list.empty() ? read_manifest(storage, data.folder) : std::nullopt) {
    const auto& [kind, files, subfolders] = manifest->spec;
    return {"dataset.format=" + kind.format,
            "dataset.compression=" + kind.encoding.compression,
            fmt::format("dataset.num_files_train={}", files[kTrain]),
            fmt::format("dataset.num_files_eval={}", files[kValid]),
            fmt::format("dataset.num_samples_per_file={}", kind.samples_per_file),
            fmt::format("dataset.record_length_bytes={}", kind.record_length),
            fmt::format("dataset.record_length_bytes_stdev={}", kind.record_length_stdev),
            kind.format == "tfrecord" ? "reader.data_loader=tensorflow" : "reader.data_loader=pytorch"};
  }
  const OwnFiles files = find_own_files(storage, data.folder, data.file_list);
  const auto [mean, deviation] = size_spread(files);
  return {"dataset.format=raw",
          fmt::format("dataset.num_files_train={}", files.size()),
          fmt::format("dataset.record_length_bytes={:.2f}", std::max(mean, 1.0)),
          fmt::format("dataset.record_length_bytes_stdev={:.0f}", deviation),
          "reader.data_loader=pytorch",
          fmt::format("reader.batch_size={}", std::clamp<size_t>(files.size() / 64, 1, 32))};
}

}  // namespace

int configview(const Options& options) {
  if (options.keys) {
    fmt::print("{}", options.json ? keys_json() : key_reference());
    return 0;
  }
  if (options.workload.empty())
    throw usage_error("--workload is required", "name one, or pass --keys to list every key");
  const Settings settings = load_settings(options, true);
  for (const auto& note : settings.notes()) fmt::print(stderr, "note: {}\n", note);
  print(settings, options);
  return 0;
}

int workloads(const Options& options) {
  Json json = Json::array();
  std::vector<Strings> rows{
      {"Workload", "Accelerator", "Format", "Sample", "Batch", "Step", "AU target", "One accelerator reads"}};
  for (const auto& name : builtin_workloads()) {
    const Workload w = Settings::load(name, "", false).resolve("/");
    Strings parts = split(name, "_");
    parts.resize(2);
    Json& entry = json.emplace_back(Json{{"workload", parts[0]},
                                         {"accelerator", parts[1]},
                                         {"kind", w.checkpoints_only() ? "checkpoint" : "training"}});
    if (w.checkpoints_only()) {
      rows.push_back({parts[0], "", "checkpoints"});
      continue;
    }
    const double step = w.train.computation_time.expected();
    const double rate = w.dataset.record_length * static_cast<double>(w.reader.batch_size) / step;
    entry.update({{"format", w.dataset.format},
                  {"record_length_bytes", w.dataset.record_length},
                  {"batch_size", w.reader.batch_size},
                  {"computation_time", step},
                  {"au_target_percentage", 100 * w.au_target},
                  {"bytes_per_second", rate}});
    rows.push_back({parts[0], parts[1], w.dataset.format, format_bytes(w.dataset.record_length),
                    std::to_string(w.reader.batch_size), format_duration(step),
                    fmt::format("{:g}%", 100 * w.au_target), format_bytes(rate) + "/s"});
  }
  fmt::print("{}", options.json ? text_of(json) : format_table(rows));
  return 0;
}

int describe(const Options& options) {
  const Job job = job_for(options, folder_settings(options));
  const Workload::Dataset data = job.workload().dataset;
  Settings draft;
  draft.apply("model.name=" + data.folder.substr(data.folder.rfind('/') + 1));
  draft.apply("dataset.data_folder=" + data.folder);
  for (const auto& assignment : dataset_keys(*open_storage(job, data.folder, 0, 1), data))
    draft.apply(assignment);
  for (const auto& assignment :
       split("reader.read_threads=4 reader.sample_shuffle=seed train.epochs=1 train.computation_time=0.05"))
    draft.apply(assignment);
  for (const auto& assignment : options.params) draft.apply(assignment);
  print(draft, options,
        "# The dataset's keys were measured. The reader's keys and the compute time of a step are guesses: "
        "set those of your job.\n"
        "# Then: feedbench run -w THIS_FILE -n ACCELERATORS\n");
  return 0;
}

}  // namespace feedbench

// Settings → Workload: defaults, derived values, and the checks that span several keys.

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/keys.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

constexpr double kLargestDataset = 1e18;

void check_time(const TimeModel& time, std::string_view key) {
  const auto require = [&](bool holds, std::string_view needs) {
    if (!holds)
      throw usage_error(fmt::format("{} is of type {}, which needs {}", key, time.type, needs),
                        "correct the distribution");
  };
  if (time.type == "uniform")
    require(time.max > 0 && time.min <= time.max, "a min and a max that is no lower");
  if (time.type == "gamma") require(time.shape > 0 && time.scale > 0, "a shape and a scale above 0");
  if (time.type == "exponential") require(time.scale > 0, "a scale above 0");
  if (time.type == "poisson") require(time.lam > 0, "a lam above 0");
  if (time.type == "normal")
    require(time.min + time.max + time.shape + time.scale + time.lam == 0, "a mean and a stdev only");
}

void check(const Workload& w) {
  check_time(w.train.computation_time, "train.computation_time");
  check_time(w.evaluation.time, "evaluation.eval_time");
  check_time(w.reader.preprocess_time, "reader.preprocess_time");
  const auto& data = w.dataset;
  const double bytes = static_cast<double>(data.train_files + data.eval_files) *
                       static_cast<double>(data.samples_per_file) * data.record_length;
  if (bytes > kLargestDataset) {
    throw usage_error(
        fmt::format("the dataset would hold {}, and the limit is 10^18 bytes", format_bytes(bytes)),
        "lower dataset.num_files_train, dataset.num_samples_per_file or dataset.record_length");
  }
  if (data.compression == "zip" && data.format != "npz") {
    throw usage_error("dataset.compression=zip applies to npz only", "set dataset.compression=none");
  }
  if (w.reader.io_depth > 1 && !w.reader.direct) {
    throw usage_error("reader.io_depth applies to direct reads only", "add --param reader.odirect=true");
  }
  const auto& model = w.model;
  const bool sized =
      model.layers > 0 && model.hidden > 0 && model.vocabulary > 0 && model.ffn > 0 && model.kv_heads > 0;
  if ((model.hidden > 0 && (!sized || model.kv_heads > model.heads)) ||
      (model.layers > 0 && model.hidden == 0 && model.layer_parameters.empty())) {
    throw usage_error("the model's layers are not fully described",
                      "give model.num_layers with model.layer_parameters, or with all five model.transformer "
                      "keys and no more kv heads than attention heads");
  }
  if (!w.simulated() && w.storage.bandwidth + w.storage.read_latency + w.storage.open_latency > 0) {
    throw usage_error("the storage.simulated keys are set, but the storage is real",
                      "add --param storage.storage_type=simulated, or remove them");
  }
}

}  // namespace

Workload Settings::resolve(const std::string& base_folder) const {
  Workload w;
  for (const Key& key : key_table()) {
    if (key.assign) key.assign(w, key.fallback);
  }
  for (const Setting& setting : values_) {
    if (const auto& assign = find_key(setting.key)->assign) assign(w, setting.value);
  }
  const std::string root = join_path(base_folder, w.storage.root);
  w.dataset.folder = join_path(root, w.dataset.folder);
  w.checkpoint.folder = join_path(base_folder, w.checkpoint.folder);
  w.reader.direct = w.reader.direct || w.storage.type == "direct_fs" || lower(w.storage.library) == "direct";
  if (w.reader.loader.ends_with("dali"))
    w.reader.loader = w.dataset.format == "tfrecord" ? "tensorflow" : "pytorch";
  check(w);
  return w;
}

}  // namespace feedbench

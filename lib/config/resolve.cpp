// Settings → Workload: defaults, derived values, and the checks that span several keys.

#include <fmt/core.h>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "config/keys.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

constexpr double kLargestDataset = 1e18;

void require(bool holds, const std::string& fault, const std::string& fix) {
  if (!holds) throw usage_error(fault, fix);
}

void check_time(const TimeModel& time, std::string_view key) {
  const auto needs = [&](bool holds, std::string_view what) {
    require(holds, fmt::format("{} is of type {}, which needs {}", key, time.type, what),
            "correct the distribution");
  };
  if (time.type == "uniform") needs(time.max > 0 && time.min <= time.max, "a min and a max that is no lower");
  if (time.type == "gamma") needs(time.shape > 0 && time.scale > 0, "a shape and a scale above 0");
  if (time.type == "exponential") needs(time.scale > 0, "a scale above 0");
  if (time.type == "poisson") needs(time.lam > 0, "a lam above 0");
  if (time.type == "normal")
    needs(time.min + time.max + time.shape + time.scale + time.lam == 0, "a mean and a stdev only");
}

void resolve_folders(Workload& w, const std::string& base_folder) {
  std::string& root = w.storage.root;
  const bool in_bucket = w.storage.type == "s3" || is_address(root);
  if (in_bucket && !is_address(root)) root = "s3://" + root;
  root = join_path(base_folder, root);
  if (w.storage.type == "s3" && w.dataset.folder.starts_with('/')) w.dataset.folder.insert(0, ".");
  const auto place = [&](std::string& folder, const std::string& under, bool used) {
    require(!used || is_address(folder) || folder.starts_with('/') || under != "s3://",
            "the S3 storage has no bucket",
            "pass --param storage.storage_root=BUCKET/PREFIX, or give the folder as s3://BUCKET/PREFIX");
    folder = join_path(under, folder);
    require(!used || folder != "s3://", "s3:// names no bucket", "write s3://BUCKET/PREFIX");
  };
  place(w.dataset.folder, root, w.has_files());
  place(w.checkpoint.folder, in_bucket ? root : base_folder, w.workflow.checkpoint);
  if (!w.dataset.file_list.empty()) w.dataset.file_list = join_path(base_folder, w.dataset.file_list);
}

void resolve_dataset(Workload::Dataset& data) {
  require(data.compression == "none" || data.format == "synthetic" ||
              (data.compression == "zip" ? data.format == "npz" : has({"hdf5", "csv"}, data.format)),
          fmt::format("dataset.compression={} does not apply to {}", data.compression, data.format),
          "zip is for npz, and gzip for hdf5 and csv");
  require(data.samples_per_file == 1 || (!data.is_image() && data.format != "raw"),
          "a file of the format " + data.format + " is one sample",
          "pass --param dataset.num_samples_per_file=1");
  if (data.dims.empty()) {
    require(data.element_type == "uint8" && data.datasets_per_record == 1,
            "dataset.record_element_type and dataset.hdf5.num_dset_per_record need a sample's shape",
            "set dataset.record_dims");
    return;
  }
  data.record_length = static_cast<double>(element_type(data.element_type).bytes);
  data.record_length_stdev = 0;
  for (const uint64_t length : data.dims) data.record_length *= static_cast<double>(length);
  require(data.record_length <= 64.0 * kGiB, "dataset.record_dims gives a sample above the limit of 64 GiB",
          "check the shape");
  require(data.dims[0] % data.datasets_per_record == 0,
          "dataset.hdf5.num_dset_per_record does not divide the first of dataset.record_dims",
          "change one of them");
}

void resolve_reader(Workload& w) {
  auto& reader = w.reader;
  reader.direct = reader.direct || w.storage.type == "direct_fs" || lower(w.storage.library) == "direct";
  if (!has({"tensorflow", "pytorch"}, reader.loader))
    reader.loader = w.dataset.format == "tfrecord" ? "tensorflow" : "pytorch";
  const bool on_s3 = is_address(w.main_folder());
  require(!on_s3 || !reader.direct, "O_DIRECT does not apply to S3", "set reader.odirect=false");
  const bool v3 = reader.loader == "pytorch" && reader.version == "v3.0";
  reader.one_pass = v3 || on_s3;
  if (reader.window == 0 && v3) reader.window = 64;
  if (reader.window == 0 || reader.loader != "pytorch" || reader.read_threads == 0 ||
      !(on_s3 || reader.direct))
    reader.window = 1;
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
  if (w.reader.loader == "synthetic") w.dataset.format = "synthetic";
  resolve_folders(w, base_folder);
  resolve_dataset(w.dataset);
  resolve_reader(w);
  check(w);
  return w;
}

}  // namespace feedbench

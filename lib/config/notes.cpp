// What is said of settings that are accepted but change nothing.

#include "base/files.hpp"
#include "config/keys.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

/// Whether a key that feedbench honours has nothing to act on in this workload.
bool is_idle(const std::string& key, const Workload& w) {
  const auto& data = w.dataset;
  if (key.starts_with("dataset.hdf5.") || key == "dataset.enable_chunking") return data.format != "hdf5";
  if (key == "dataset.chunk_size") return data.format != "hdf5" || !data.chunking;
  if (key == "dataset.compression_level") return data.compression != "gzip";
  if (key == "dataset.image_encoding") return !data.is_image();
  if (key == "dataset.file_list") return data.format != "raw";
  if (key.starts_with("dataset.record_length")) return !data.dims.empty();
  if (key == "dataset.keep_files") return !data.keep_files && !w.workflow.train;
  if (key == "reader.transfer_size") return data.format != "tfrecord";
  if (key == "reader.loader_version" || key == "reader.read_type") return w.reader.loader != "pytorch";
  if (key == "storage.storage_options.prefetch_window")
    return w.reader.loader != "pytorch" || !(w.reader.direct || is_address(data.folder));
  return key.starts_with("storage.storage_options.") && !key.ends_with("storage_library") && !w.uses_s3();
}

}  // namespace

Strings Settings::notes() const {
  const Workload workload = resolve("/");
  Strings notes;
  Strings without_effect;
  Strings idle;
  for (const Setting& setting : values_) {
    if (find_key(setting.key)->effect == Key::Effect::kNone) {
      without_effect.push_back(setting.spelling);
    } else if (is_idle(setting.key, workload)) {
      idle.push_back(setting.spelling);
    }
    if (setting.key == "reader.data_loader" && contains(lower(setting.value), "dali")) {
      notes.emplace_back(
          "DALI is emulated by the tensorflow loader for tfrecord, and by the pytorch loader otherwise");
    }
  }
  if (!without_effect.empty())
    notes.push_back("these keys change nothing that storage sees, and have no effect: " +
                    join(without_effect, ", "));
  if (!idle.empty())
    notes.push_back("these keys have no effect with this command, format, loader and storage: " +
                    join(idle, ", "));
  return notes;
}

}  // namespace feedbench

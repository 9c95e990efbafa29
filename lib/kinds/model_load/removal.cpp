#include "removal.hpp"

#include "bench/recorded_files.hpp"
#include "record.hpp"

namespace feedbench::model_load {
namespace {

std::optional<RecordedFiles> read_files_of_model(Storage& storage, const std::string& folder) {
  const std::optional<ModelRecord> record = read_model_record(storage, folder);
  if (!record) return std::nullopt;
  const GeneratedModel model = GeneratedModel::of(record->shape);
  RecordedFiles files{.description = record->complete ? "a model" : "an incomplete model"};
  for (const GeneratedFile& file : model.files) files.names.push_back(file.name);
  files.is_own = [&storage, folder, model, record = *record](size_t position) {
    return examine_file(storage, folder, model.files[position], record) != FileState::kForeign;
  };
  return files;
}

}  // namespace

std::unique_ptr<Removable> removable_model(RankContext& context, const std::string& key) {
  return removable_files(context, key, kRecordName, read_files_of_model);
}

}  // namespace feedbench::model_load

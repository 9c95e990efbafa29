#include "stored_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "slices.hpp"
#include "storage/removable.hpp"

namespace feedbench::model_load {
namespace {

bool has_pytorch_weights(Storage& storage, const std::string& folder) {
  return storage.size(join_path(folder, "pytorch_model.bin")) ||
         storage.size(join_path(folder, "pytorch_model.bin.index.json"));
}

Error no_model_error(Storage& storage, const std::string& folder, bool can_generate) {
  const bool is_absent = !is_url(folder) && !path_exists(folder);
  const std::string cause = folder + (is_absent ? " does not exist" : " holds no safetensors file");
  // The cache of Hugging Face's hub has a folder for each revision of a model.
  if (storage.size(join_path(folder, "refs/main")))
    return missing_data(cause, "name one of the folders in " + join_path(folder, "snapshots"));
  if (has_pytorch_weights(storage, folder)) {
    return missing_data(cause + ", only weights in PyTorch's own format",
                        "download the model's safetensors files, or convert it, as save_pretrained of the "
                        "transformers library does");
  }
  const std::string name_own =
      "name the folder of your own model with " + as_overrides({"dataset.data_folder=FOLDER"});
  if (!can_generate)
    return missing_data(
        cause,
        name_own + ", or choose a workload that describes a model to generate, such as load-llama3-8b");
  return missing_data(
      cause, fmt::format("write a model there with {}, or {}", feedbench_command("datagen"), name_own));
}

/// The parts of a name such as model-00002-of-00004.safetensors.
struct NumberedName {
  std::string prefix;  ///< All before the file's number.
  size_t digits = 0;   ///< The width of that number.
  std::string suffix;  ///< All after it.
  uint64_t total = 0;  ///< How many files the name says there are.

  /// Nothing for a name of another form. `name` must end in .safetensors.
  static std::optional<NumberedName> of(const std::string& name) {
    constexpr std::string_view kOf = "-of-";
    const std::string stem = name.substr(0, name.rfind('.'));
    const size_t number_end = stem.rfind(kOf);
    if (number_end == std::string::npos || number_end == 0) return std::nullopt;
    const size_t dash = stem.rfind('-', number_end - 1);
    if (dash == std::string::npos) return std::nullopt;
    const std::string number = stem.substr(dash + 1, number_end - dash - 1);
    const std::optional<uint64_t> total = parse_digits(stem.substr(number_end + kOf.size()));
    if (!total || !parse_digits(number)) return std::nullopt;
    return NumberedName{.prefix = name.substr(0, dash + 1),
                        .digits = number.size(),
                        .suffix = name.substr(number_end),
                        .total = *total};
  }

  [[nodiscard]] std::string with_number(uint64_t number) const {
    return fmt::format("{}{:0{}}{}", prefix, number, digits, suffix);
  }
};

/// Throws if some of the files are numbered, and one of their series is not among them.
void check_numbered_files(const std::string& folder, const WeightMap& files) {
  std::set<std::string> checked;  // Each series, by the name of its file 1.
  for (const auto& [name, tensors] : files) {
    const std::optional<NumberedName> series = NumberedName::of(name);
    if (!series || checked.contains(series->with_number(1))) continue;
    checked.insert(series->with_number(1));
    // A few publishers count from 0.
    const uint64_t first = files.contains(series->with_number(0)) ? 0 : 1;
    for (uint64_t count = 0; count < series->total; ++count) {
      const std::string expected = series->with_number(first + count);
      if (files.contains(expected)) continue;
      throw failure(ErrorCode::kNotFound,
                    fmt::format("{} is missing, but {} is one of {}", join_path(folder, expected), name,
                                counted(series->total, "file")),
                    "download or copy the rest of the model");
    }
  }
}

/// The files that a model's index names or, without an index, that its folder has.
WeightMap find_files(Storage& storage, StoredModel& model, bool can_generate) {
  const std::string index_path = join_path(model.folder, kIndexName);
  if (const std::optional<std::string> index = read_small_file(storage, index_path)) {
    model.index = {.name = kIndexName, .size = index->size()};
    return parse_index(*index, index_path, model.fix());
  }
  if (non_files_in(storage, model.folder).contains(index_path)) {
    throw failure(ErrorCode::kNotFound, index_path + " is a link to nothing",
                  "download or copy the model again, with the files that its links lead to");
  }
  WeightMap files;
  const Strings names = model.shape ? Strings{kOnlyFileName} : list_safetensors_files(storage, model.folder);
  for (const std::string& name : names) files.try_emplace(name);
  if (files.empty()) throw no_model_error(storage, model.folder, can_generate);
  check_numbered_files(model.folder, files);
  return files;
}

/// Reads a file's header, and adds the file to the model. `indexed` are the tensors that it must have.
void add_file(Storage& storage, StoredModel& model, const std::string& name, const Strings& indexed) {
  const std::string path = join_path(model.folder, name);
  const std::string fix = model.fix();
  const std::optional<uint64_t> size = storage.size(path);
  if (!size) {
    const std::string why =
        model.index ? fmt::format(", but {} names it", kIndexName) : ", or is a link to nothing";
    throw failure(ErrorCode::kNotFound, path + " is missing" + why, fix);
  }
  std::error_code ignored;
  if (!is_url(path) && std::filesystem::is_directory(path, ignored)) {
    const std::string why = model.index ? fmt::format(", but {} names it as a file", kIndexName) : "";
    throw failure(ErrorCode::kDamaged, path + " is a folder" + why, fix);
  }
  // An empty file is not opened: a pipe has the size 0 too, and opening it would wait for a writer.
  const auto input = size == 0 ? nullptr : open_model_file(storage, path, Access::kRanges);
  if (input) check_size(path, input->size(), *size, fix);
  const std::string field = input ? read_range(*input, 0, std::min(*size, kLengthFieldBytes)) : "";
  const uint64_t header_bytes = parse_header_length(field, *size, path, fix);
  const StoredFile file{.name = name, .size = *size, .head_bytes = kLengthFieldBytes + header_bytes};
  const Tensors tensors = parse_header(read_range(*input, kLengthFieldBytes, header_bytes),
                                       file.size - file.head_bytes, path, fix);

  for (const std::string& tensor : indexed) {
    if (std::ranges::binary_search(tensors, tensor, {}, &Tensor::name)) continue;
    throw failure(ErrorCode::kDamaged,
                  fmt::format("{} lacks the tensor {:.200}, which {} puts there", path, tensor, kIndexName),
                  fix);
  }
  model.files.push_back(file);
  model.tensors += tensors.size();
  for (const Tensor& tensor : tensors) {
    model.tensor_bytes += tensor.bytes;
    if (is_divided(tensor)) model.divided_bytes += tensor.bytes;
  }
}

/// Throws unless the files that a load reads have the sizes that datagen gave them.
void check_generated_sizes(Storage& storage, const std::string& folder, const GeneratedModel& generated) {
  for (const GeneratedFile& file : generated.files) {
    if (file.name != kIndexName && !file.name.ends_with(kSafetensorsEnding)) continue;
    const std::string path = join_path(folder, file.name);
    check_size(path, storage.size(path), file.size, fix_for_generated_files());
  }
}

/// Throws unless the index has led to the files that datagen wrote, and to no others.
void check_generated_names(const StoredModel& model, const GeneratedModel& generated) {
  const auto written = std::span(generated.files).first(generated.weight_files);
  const bool has_same_files =
      std::ranges::equal(model.files, written, {}, &StoredFile::name, &GeneratedFile::name);
  if (has_same_files && model.index.has_value() == (generated.find(kIndexName) != nullptr)) return;
  throw failure(ErrorCode::kDamaged, join_path(model.folder, kIndexName) + " is not what datagen wrote",
                "remove it, and repeat " + generating_command());
}

}  // namespace

std::vector<StoredFile> StoredModel::all_files() const {
  std::vector<StoredFile> all = files;
  if (index) all.insert(all.begin(), *index);
  return all;
}

uint64_t StoredModel::bytes() const {
  uint64_t total = 0;
  for (const StoredFile& file : all_files()) total += file.size;
  return total;
}

std::string StoredModel::fix() const {
  return shape ? fix_for_generated_files() : "download or copy that file of the model again";
}

std::string fix_for_generated_files() {
  return fmt::format(
      "run {} and then {}, which writes just the bad files again. If the folder now has a model of your own, "
      "remove {} from it",
      feedbench_command("verify"), feedbench_command("datagen"), kRecordName);
}

std::unique_ptr<Input> open_model_file(Storage& storage, const std::string& path, Access access) {
  try {
    return storage.open(path, access);
  } catch (Error& error) {
    // Storage advises a key that this kind ignores.
    const std::string ignored = as_setting("reader.access=read");
    const size_t position = error.fix.find(ignored);
    if (position != std::string::npos)
      error.fix.replace(position, ignored.size(), as_setting("model_load.reader=streamer"));
    throw;
  }
}

void check_size(const std::string& path, std::optional<uint64_t> size, uint64_t expected,
                const std::string& fix) {
  if (!size) throw failure(ErrorCode::kNotFound, path + " is missing", fix);
  if (size == expected) return;
  const char* fault = *size < expected ? "is cut short" : "is too long";
  throw failure(ErrorCode::kDamaged,
                fmt::format("{} {}: it has {}, and not {}", path, fault, counted(*size, "byte"), expected),
                fix);
}

Strings list_safetensors_files(Storage& storage, const std::string& folder) {
  if (!storage.can_list(folder))
    return storage.size(join_path(folder, kOnlyFileName)) ? Strings{kOnlyFileName} : Strings();
  Strings names;
  storage.list(folder, [&](std::string_view name, bool is_folder) {
    // A hidden file is no part of a model. macOS leaves one beside each file that it copies.
    if (!is_folder && name.ends_with(kSafetensorsEnding) && !name.starts_with('.')) names.emplace_back(name);
  });
  std::ranges::sort(names);
  return names;
}

std::optional<ModelRecord> read_complete_record(Storage& storage, const std::string& folder) {
  std::optional<ModelRecord> record = read_model_record(storage, folder);
  if (record && !record->complete) {
    throw failure(ErrorCode::kDamaged,
                  fmt::format("the model in {} is incomplete: datagen has not finished", folder),
                  "wait for it, or repeat " + generating_command() +
                      ", which keeps the finished files, and starts the unfinished ones again");
  }
  return record;
}

void check_no_noted_damage(const ModelRecord& record, const std::string& folder) {
  if (record.damaged.empty()) return;
  throw failure(ErrorCode::kDamaged,
                fmt::format("the model in {} is damaged: verify has found {}, beginning with {:.200}", folder,
                            counted(record.damaged.size(), "bad file"), printable(record.damaged.front())),
                fix_for_generated_files());
}

StoredModel find_model(Storage& storage, const std::string& folder, bool can_generate) {
  StoredModel model{.folder = folder};
  std::optional<GeneratedModel> generated;
  if (const std::optional<ModelRecord> record = read_complete_record(storage, folder)) {
    check_no_noted_damage(*record, folder);
    model.shape = record->shape;
    generated = GeneratedModel::of(record->shape);
    check_generated_sizes(storage, folder, *generated);
  }
  for (const auto& [name, indexed] : find_files(storage, model, can_generate))
    add_file(storage, model, name, indexed);
  if (generated) check_generated_names(model, *generated);
  if (model.tensor_bytes == 0)
    throw missing_data(fmt::format("the safetensors files in {} hold no weights", folder),
                       "name a model's folder");
  return model;
}

}  // namespace feedbench::model_load

#pragma once

// Finding the model in a folder, whether datagen has written it or it is the user's own.

#include "record.hpp"

namespace feedbench::model_load {

/// One file of a model, as it was found.
struct StoredFile {
  std::string name;  ///< Relative to the model's folder.
  uint64_t size = 0;
  uint64_t head_bytes = 0;  ///< Before the first tensor: the header, and its length.

  void serialize(auto& archive) { archive(name, size, head_bytes); }
};

/// A model whose index and headers are sound. It does not list its tensors, so it is small.
struct StoredModel {
  std::string folder;
  std::optional<ModelShape> shape;  ///< Nothing unless datagen has written it.
  std::optional<StoredFile> index;
  std::vector<StoredFile> files;  ///< The safetensors files, in the order in which they are loaded.
  uint64_t tensors = 0;
  uint64_t tensor_bytes = 0;
  uint64_t divided_bytes = 0;  ///< In the tensors that the ranks of a replica divide among them.

  /// The index, if there is one, and the safetensors files.
  [[nodiscard]] std::vector<StoredFile> all_files() const;
  /// The sum of their sizes.
  [[nodiscard]] uint64_t bytes() const;
  /// What to do about a damaged file.
  [[nodiscard]] std::string fix() const;

  void serialize(auto& archive) {
    archive(folder, shape, index, files, tensors, tensor_bytes, divided_bytes);
  }
};

/// The folder's record, if it has one. Throws when datagen has not finished there.
std::optional<ModelRecord> read_complete_record(Storage& storage, const std::string& folder);

/// Throws `kDamaged` if the folder's record lists files that verify has found bad.
void check_no_noted_damage(const ModelRecord& record, const std::string& folder);

/// Reads the folder's record, its index and every header. The files are those that the record or else the
/// index names, and otherwise all safetensors files in the folder. Throws for the first that is missing or
/// damaged, and when there is none. The error then advises datagen only if the workload `can_generate` a
/// model.
StoredModel find_model(Storage& storage, const std::string& folder, bool can_generate);

/// The names in a folder that end in .safetensors, sorted. Without the right to list, only model.safetensors
/// is found.
Strings list_safetensors_files(Storage& storage, const std::string& folder);

/// As `Storage::open`, but the error for a file that cannot be mapped advises another `model_load.reader`.
std::unique_ptr<Input> open_model_file(Storage& storage, const std::string& path, Access access);

/// Throws unless a file's size, which is nothing for a missing file, is the expected one.
void check_size(const std::string& path, std::optional<uint64_t> size, uint64_t expected,
                const std::string& fix);

/// What to do about a damaged file of a generated model.
std::string fix_for_generated_files();

}  // namespace feedbench::model_load

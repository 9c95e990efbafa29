#pragma once

// The model that datagen writes: a Llama's tensors, in files as Hugging Face's library saves them, with noise
// for weights. Every byte follows from the model's shape.

#include <array>
#include <map>

#include "base/text.hpp"
#include "storage/storage.hpp"

namespace feedbench::model_load {

/// The key of `ModelShape::file_bytes`.
constexpr const char* kFileSizeKey = "model_load.file_size";
/// The key of `ModelShape::number_type`.
constexpr const char* kNumberTypeKey = "model.model_datatype";

/// All that decides the bytes of a generated model.
struct ModelShape {
  uint64_t layers = 0;
  uint64_t vocabulary_size = 0;
  uint64_t hidden_size = 0;
  uint64_t feed_forward_size = 0;
  uint64_t attention_heads = 0;
  uint64_t key_value_heads = 0;
  uint64_t file_bytes = 0;  ///< The most bytes of tensors in a file. A larger tensor gets a file to itself.
  std::string number_type;  ///< As workloads spell it, such as "bf16".

  /// Why no model has this shape, or empty if one has.
  [[nodiscard]] std::string fault() const;
  /// The KEY=VALUE settings that give this shape, without those that `other` has too.
  [[nodiscard]] Strings settings_unlike(const ModelShape& other) const;

  bool operator==(const ModelShape&) const = default;
  void serialize(auto& archive) {
    archive(layers, vocabulary_size, hidden_size, feed_forward_size, attention_heads, key_value_heads,
            file_bytes, number_type);
  }
};

/// One number of a shape.
struct Dimension {
  const char* key;  ///< The workload key that sets it, and its name in the model's record.
  uint64_t ModelShape::* member;
  uint64_t most;  ///< With these limits, the size of a whole model fits in 64 bits.
};
constexpr std::array<Dimension, 7> kDimensions{
    {{"model.num_layers", &ModelShape::layers, 10'000},
     {"model.transformer.vocab_size", &ModelShape::vocabulary_size, 100'000'000},
     {"model.transformer.hidden_size", &ModelShape::hidden_size, 1'000'000},
     {"model.transformer.ffn_hidden_size", &ModelShape::feed_forward_size, 4'000'000},
     {"model.transformer.num_attention_heads", &ModelShape::attention_heads, 10'000},
     {"model.transformer.num_kv_heads", &ModelShape::key_value_heads, 10'000},
     {kFileSizeKey, &ModelShape::file_bytes, 1024 * kGiB}}};

/// One file of a generated model: a head, and then noise.
struct GeneratedFile {
  std::string name;  ///< In the model's folder.
  std::string head;  ///< The header with its length, or all of a file that is JSON.
  uint64_t size = 0;
  std::string noise_name;  ///< The name of the key stream that follows the head.

  /// The file's bytes. The image does not refer to this object.
  [[nodiscard]] FileImage image() const;
};

/// The files of a generated model.
struct GeneratedModel {
  /// The safetensors files in order, then the index if there are several of them, and config.json.
  std::vector<GeneratedFile> files;
  uint64_t weight_files = 0;  ///< How many of them are safetensors files.
  uint64_t tensors = 0;
  uint64_t tensor_bytes = 0;
  std::map<std::string, size_t> index_by_name;  ///< Of `files`.

  /// `shape` must have no fault.
  static GeneratedModel of(const ModelShape& shape);
  /// Adds a file after the others.
  void add(GeneratedFile file);
  /// The file of that name, or null.
  [[nodiscard]] const GeneratedFile* find(const std::string& name) const;
  /// The sum of the files' sizes.
  [[nodiscard]] uint64_t bytes() const;
};

/// Such as "723 tensors, 131 GiB in 30 safetensors files".
std::string describe_weights(uint64_t tensors, uint64_t tensor_bytes, uint64_t files);

}  // namespace feedbench::model_load

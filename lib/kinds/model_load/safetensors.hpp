#pragma once

// The safetensors format, and the index with which Hugging Face spreads a model over several such files:
//
//   the header's length (8 bytes, little-endian)   the header (JSON)   the tensors, without gaps
//
// All functions are pure. One that parses throws `kDamaged`, names `path`, and advises `fix`.

#include <map>
#include <vector>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace feedbench::model_load {

constexpr std::string_view kSafetensorsEnding = ".safetensors";
/// The name of the index in a model's folder.
constexpr const char* kIndexName = "model.safetensors.index.json";
/// The name of the file of a model that needs only one.
constexpr const char* kOnlyFileName = "model.safetensors";
/// The size of the field with which a file begins.
constexpr uint64_t kLengthFieldBytes = 8;

/// One entry of a header.
struct Tensor {
  std::string name;
  std::string dtype;  ///< As the format spells it, such as "BF16".
  std::vector<uint64_t> shape;
  uint64_t offset = 0;  ///< Of its first byte, counted from the end of the header.
  uint64_t bytes = 0;
};
using Tensors = std::vector<Tensor>;

/// The length of the header, from the first 8 bytes of a file of `file_size` bytes, or from all of a shorter
/// one. Throws unless such a header is allowed and fits.
uint64_t parse_header_length(Bytes field, uint64_t file_size, const std::string& path,
                             const std::string& fix);

/// The tensors of a header, sorted by name. Throws unless they fill exactly the `data_bytes` that follow the
/// header. A dtype that is not known is accepted, and its tensor's size is then taken on trust.
Tensors parse_header(std::string header, uint64_t data_bytes, const std::string& path,
                     const std::string& fix);

/// All that comes before the tensors in a file: the length, and the header, padded to a multiple of 8 bytes.
std::string encode_head(const Tensors& tensors);

/// The names of the tensors in each file, by the file's path relative to the model's folder.
using WeightMap = std::map<std::string, Strings>;

/// Throws for an index that names no file, or one outside its folder.
WeightMap parse_index(std::string text, const std::string& path, const std::string& fix);

/// The text of an index, which says that feedbench has written it. `total_bytes` are those of all tensors.
std::string encode_index(const WeightMap& files, uint64_t total_bytes);

}  // namespace feedbench::model_load

#include "safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace feedbench::model_load {
namespace {

/// The safetensors library refuses a longer header.
constexpr uint64_t kLongestHeader = 100'000'000;
/// The one member of a header that is no tensor.
constexpr const char* kMetadataMember = "__metadata__";

/// Makes the errors for one file.
struct Complaint {
  const std::string& path;
  const std::string& fix;

  [[nodiscard]] Error operator()(const std::string& fault) const {
    return failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, fault), fix);
  }
};

std::optional<uint64_t> bits_of_dtype(const std::string& dtype) {
  static const std::map<std::string, uint64_t> bits{
      {"F4", 4},      {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8}, {"U8", 8},   {"I8", 8},    {"F8_E5M2", 8},
      {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"I16", 16},    {"U16", 16}, {"F16", 16}, {"BF16", 16}, {"I32", 32},
      {"U32", 32},    {"F32", 32},    {"C64", 64},    {"F64", 64}, {"I64", 64}, {"U64", 64}};
  const auto found = bits.find(dtype);
  if (found == bits.end()) return std::nullopt;
  return found->second;
}

/// Whether the tensor's dtype and shape give its size, as far as that can be told.
bool has_size_of_shape(const Tensor& tensor) {
  const std::optional<uint64_t> element_bits = bits_of_dtype(tensor.dtype);
  if (!element_bits) return true;
  uint64_t bits = *element_bits;
  for (const uint64_t length : tensor.shape) {
    if (__builtin_mul_overflow(bits, length, &bits)) return false;
  }
  return bits % CHAR_BIT == 0 && bits / CHAR_BIT == tensor.bytes;
}

/// Nothing unless the member is there, and is a list of whole numbers that are not negative.
std::optional<std::vector<uint64_t>> counts_in(const Json& entry, const char* member) {
  if (!entry.contains(member) || !entry[member].is_array()) return std::nullopt;
  std::vector<uint64_t> counts;
  for (const Json& item : entry[member]) {
    if (!item.is_number_unsigned()) return std::nullopt;
    counts.push_back(item.get<uint64_t>());
  }
  return counts;
}

Tensor parse_tensor(const std::string& name, const Json& entry, const Complaint& damaged) {
  const auto shape = counts_in(entry, "shape");
  const auto offsets = counts_in(entry, "data_offsets");
  const bool has_dtype = entry.contains("dtype") && entry["dtype"].is_string();
  if (!has_dtype || !shape || !offsets || offsets->size() != 2)
    throw damaged(fmt::format("the tensor {:.200} lacks a valid dtype, shape or data_offsets", name));
  const uint64_t begin = offsets->front();
  const uint64_t end = offsets->back();
  if (end < begin) throw damaged(fmt::format("the tensor {:.200} ends before it begins", name));
  return {.name = name,
          .dtype = entry["dtype"].get<std::string>(),
          .shape = *shape,
          .offset = begin,
          .bytes = end - begin};
}

/// Throws unless the tensors follow one another from the first byte of the data to the last.
void check_layout(Tensors& tensors, uint64_t data_bytes, const Complaint& damaged) {
  std::ranges::sort(tensors, {}, [](const Tensor& tensor) { return std::pair(tensor.offset, tensor.bytes); });
  uint64_t reached = 0;
  for (const Tensor& tensor : tensors) {
    const uint64_t end = tensor.offset + tensor.bytes;
    if (end > data_bytes) {
      throw damaged(
          fmt::format("the tensor {:.200} ends at offset {}, but only {} follow the header, so the "
                      "file may be cut short",
                      tensor.name, end, counted(data_bytes, "byte")));
    }
    if (tensor.offset != reached) {
      throw damaged(fmt::format("the tensor {:.200} begins at offset {}, but those before it end at {}",
                                tensor.name, tensor.offset, reached));
    }
    if (!has_size_of_shape(tensor)) {
      throw damaged(fmt::format("the tensor {:.200} has {}, which is not what its dtype and shape give",
                                tensor.name, counted(tensor.bytes, "byte")));
    }
    reached = end;
  }
  if (reached < data_bytes)
    throw damaged(fmt::format("it has {} after its last tensor", counted(data_bytes - reached, "byte")));
}

bool stays_in_folder(const std::string& name) {
  const bool is_relative = !name.empty() && !name.starts_with('/') && !is_url(name);
  return is_relative && !has(split(name, "/"), "..") && name.find('\0') == std::string::npos;
}

}  // namespace

uint64_t parse_header_length(Bytes field, uint64_t file_size, const std::string& path,
                             const std::string& fix) {
  const Complaint damaged{.path = path, .fix = fix};
  if (field.size() < kLengthFieldBytes)
    throw damaged(
        fmt::format("it has {}, which is too few for a safetensors file", counted(file_size, "byte")));
  // A clone that was made without Git LFS has a short text in place of each large file.
  if (field == "version ") {
    throw failure(ErrorCode::kDamaged, path + " is a pointer of Git LFS, and not the file itself",
                  "run `git lfs pull` in that folder");
  }
  const auto length = load<uint64_t>(field);
  if (length > kLongestHeader)
    throw damaged(fmt::format("it states a header of {} bytes, and safetensors allows 100 MB", length));
  if (kLengthFieldBytes + length > file_size)
    throw damaged(fmt::format("it states a header of {} bytes, but has only {} in all", length, file_size));
  return length;
}

Tensors parse_header(std::string header, uint64_t data_bytes, const std::string& path,
                     const std::string& fix) {
  const Complaint damaged{.path = path, .fix = fix};
  const Json document = parse_json(std::move(header), "the header of " + path, fix);
  if (!document.is_object()) throw damaged("its header is no JSON object");
  Tensors tensors;
  for (const auto& member : document.items()) {
    if (member.key() != kMetadataMember)
      tensors.push_back(parse_tensor(member.key(), member.value(), damaged));
  }
  check_layout(tensors, data_bytes, damaged);
  std::ranges::sort(tensors, {}, &Tensor::name);
  return tensors;
}

std::string encode_head(const Tensors& tensors) {
  // Members are appended, since adding one by its key searches all that are there.
  Json::object_t members;
  members.emplace_back(kMetadataMember, Json{{"format", "pt"}});
  for (const Tensor& tensor : tensors) {
    const Json offsets = Json::array({tensor.offset, tensor.offset + tensor.bytes});
    members.emplace_back(tensor.name,
                         Json{{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", offsets}});
  }
  std::string header = Json(std::move(members)).dump();
  header.resize(divide_up(header.size(), kLengthFieldBytes) * kLengthFieldBytes, ' ');
  std::string head;
  append<uint64_t>(head, header.size());
  return head + header;
}

WeightMap parse_index(std::string text, const std::string& path, const std::string& fix) {
  const Complaint damaged{.path = path, .fix = fix};
  const Json document = parse_json(std::move(text), path, fix);
  const auto weight_map = document.find("weight_map");
  if (weight_map == document.end() || !weight_map->is_object() || weight_map->empty())
    throw damaged("it has no weight_map that names a tensor");
  WeightMap files;
  for (const auto& member : weight_map->items()) {
    if (!member.value().is_string())
      throw damaged(fmt::format("it names no file for the tensor {:.200}", member.key()));
    const auto file = member.value().get<std::string>();
    if (!stays_in_folder(file))
      throw damaged(fmt::format("it names the file '{:.200}', which is outside the model's folder", file));
    // One file may be spelled in several ways.
    files[join_path(".", file)].push_back(member.key());
  }
  return files;
}

std::string encode_index(const WeightMap& files, uint64_t total_bytes) {
  std::map<std::string, std::string> file_by_tensor;
  for (const auto& [file, tensors] : files) {
    for (const std::string& tensor : tensors) file_by_tensor[tensor] = file;
  }
  Json::object_t weight_map;
  for (const auto& [tensor, file] : file_by_tensor) weight_map.emplace_back(tensor, file);
  // Without the mark, the index could not be told from that of the real model, which is not feedbench's.
  const Json metadata{{"total_size", total_bytes}, {"written_by", "feedbench"}};
  return text_of({{"metadata", metadata}, {"weight_map", std::move(weight_map)}});
}

}  // namespace feedbench::model_load

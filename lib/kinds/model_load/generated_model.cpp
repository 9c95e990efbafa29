#include "generated_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "payload/key_stream.hpp"
#include "safetensors.hpp"

namespace feedbench::model_load {
namespace {

/// The type of each weight, by its three names.
struct NumberType {
  std::string_view in_workloads;
  const char* in_safetensors;
  const char* in_torch;
  uint64_t bytes;
};

const NumberType* find_number_type(std::string_view name) {
  static constexpr std::array<NumberType, 6> kTypes{{{"int8", "I8", "int8", 1},
                                                     {"uint8", "U8", "uint8", 1},
                                                     {"fp16", "F16", "float16", 2},
                                                     {"bf16", "BF16", "bfloat16", 2},
                                                     {"fp32", "F32", "float32", 4},
                                                     {"fp64", "F64", "float64", 8}}};
  const auto* const found = std::ranges::find(kTypes, name, &NumberType::in_workloads);
  return found == kTypes.end() ? nullptr : found;
}

/// A Llama's tensors, in the order in which the model declares them, and without their offsets.
Tensors llama_tensors(const ModelShape& shape) {
  const NumberType& type = *find_number_type(shape.number_type);
  const uint64_t hidden = shape.hidden_size;
  const uint64_t key_value_size = hidden / shape.attention_heads * shape.key_value_heads;
  Tensors tensors;
  const auto add = [&](const std::string& module, const std::vector<uint64_t>& lengths) {
    uint64_t bytes = type.bytes;
    for (const uint64_t length : lengths) bytes *= length;
    tensors.push_back(
        {.name = module + ".weight", .dtype = type.in_safetensors, .shape = lengths, .bytes = bytes});
  };
  add("model.embed_tokens", {shape.vocabulary_size, hidden});
  for (uint64_t number = 0; number < shape.layers; ++number) {
    const std::string layer = fmt::format("model.layers.{}.", number);
    add(layer + "self_attn.q_proj", {hidden, hidden});
    add(layer + "self_attn.k_proj", {key_value_size, hidden});
    add(layer + "self_attn.v_proj", {key_value_size, hidden});
    add(layer + "self_attn.o_proj", {hidden, hidden});
    add(layer + "mlp.gate_proj", {shape.feed_forward_size, hidden});
    add(layer + "mlp.up_proj", {shape.feed_forward_size, hidden});
    add(layer + "mlp.down_proj", {hidden, shape.feed_forward_size});
    add(layer + "input_layernorm", {hidden});
    add(layer + "post_attention_layernorm", {hidden});
  }
  add("model.norm", {hidden});
  add("lm_head", {shape.vocabulary_size, hidden});
  return tensors;
}

/// Fills one file after another, each until the next tensor does not fit. Within a file the tensors are
/// sorted by name, as the safetensors library sorts those of one type.
std::vector<Tensors> deal_into_files(const Tensors& tensors, uint64_t file_bytes) {
  std::vector<Tensors> files;
  uint64_t in_last_file = 0;
  for (const Tensor& tensor : tensors) {
    if (files.empty() || in_last_file + tensor.bytes > file_bytes) {
      files.emplace_back();
      in_last_file = 0;
    }
    files.back().push_back(tensor);
    in_last_file += tensor.bytes;
  }
  for (Tensors& file : files) {
    std::ranges::sort(file, {}, &Tensor::name);
    uint64_t offset = 0;
    for (Tensor& tensor : file) {
      tensor.offset = offset;
      offset += tensor.bytes;
    }
  }
  return files;
}

std::string config_text(const ModelShape& shape) {
  return text_of({{"architectures", Json::array({"LlamaForCausalLM"})},
                  {"model_type", "llama"},
                  {"num_hidden_layers", shape.layers},
                  {"vocab_size", shape.vocabulary_size},
                  {"hidden_size", shape.hidden_size},
                  {"intermediate_size", shape.feed_forward_size},
                  {"num_attention_heads", shape.attention_heads},
                  {"num_key_value_heads", shape.key_value_heads},
                  {"tie_word_embeddings", false},
                  {"torch_dtype", find_number_type(shape.number_type)->in_torch},
                  {"written_by", "feedbench"}});
}

GeneratedFile text_file(std::string name, const std::string& text) {
  return {.name = std::move(name), .head = text, .size = text.size()};
}

/// The bytes follow from this name. If it changed, models that are already stored would seem damaged.
std::string noise_name_of(const ModelShape& shape, const std::string& file) {
  std::string name = "feedbench/1/model/" + shape.number_type;
  for (const Dimension& dimension : kDimensions) name += fmt::format("/{}", shape.*dimension.member);
  return name + "/" + file;
}

}  // namespace

std::string ModelShape::fault() const {
  for (const Dimension& dimension : kDimensions) {
    const uint64_t value = this->*dimension.member;
    if (value == 0 || value > dimension.most)
      return fmt::format("{} is {}, and not from 1 to {}", dimension.key, value, dimension.most);
  }
  if (find_number_type(number_type) == nullptr) return fmt::format("{} is not known", kNumberTypeKey);
  if (hidden_size % attention_heads != 0)
    return "model.transformer.hidden_size is no multiple of model.transformer.num_attention_heads";
  if (key_value_heads > attention_heads)
    return "model.transformer.num_kv_heads is above model.transformer.num_attention_heads";
  return {};
}

Strings ModelShape::settings_unlike(const ModelShape& other) const {
  Strings settings;
  for (const Dimension& dimension : kDimensions) {
    const uint64_t value = this->*dimension.member;
    if (value != other.*dimension.member) settings.push_back(fmt::format("{}={}", dimension.key, value));
  }
  if (number_type != other.number_type) settings.push_back(fmt::format("{}={}", kNumberTypeKey, number_type));
  return settings;
}

FileImage GeneratedFile::image() const {
  const auto noise = std::make_shared<KeyStream>(noise_name);
  const auto fill = [head = head, noise](uint64_t offset, Buffer out) {
    const uint64_t from_head = offset < head.size() ? head.copy(out.data(), out.size(), offset) : 0;
    if (from_head < out.size()) noise->fill(offset + from_head - head.size(), out.subspan(from_head));
  };
  return {.size = size, .fill = fill};
}

GeneratedModel GeneratedModel::of(const ModelShape& shape) {
  const std::vector<Tensors> dealt = deal_into_files(llama_tensors(shape), shape.file_bytes);
  GeneratedModel model{.weight_files = dealt.size()};
  WeightMap weight_map;
  for (const Tensors& tensors : dealt) {
    const std::string numbered =
        fmt::format("model-{:05}-of-{:05}{}", model.files.size() + 1, dealt.size(), kSafetensorsEnding);
    const std::string name = dealt.size() == 1 ? kOnlyFileName : numbered;
    const std::string head = encode_head(tensors);
    const uint64_t data_bytes = tensors.back().offset + tensors.back().bytes;
    model.add({.name = name,
               .head = head,
               .size = head.size() + data_bytes,
               .noise_name = noise_name_of(shape, name)});
    model.tensors += tensors.size();
    model.tensor_bytes += data_bytes;
    for (const Tensor& tensor : tensors) weight_map[name].push_back(tensor.name);
  }
  if (dealt.size() > 1) model.add(text_file(kIndexName, encode_index(weight_map, model.tensor_bytes)));
  model.add(text_file("config.json", config_text(shape)));
  return model;
}

void GeneratedModel::add(GeneratedFile file) {
  index_by_name[file.name] = files.size();
  files.push_back(std::move(file));
}

const GeneratedFile* GeneratedModel::find(const std::string& name) const {
  const auto found = index_by_name.find(name);
  return found == index_by_name.end() ? nullptr : &files[found->second];
}

uint64_t GeneratedModel::bytes() const {
  uint64_t total = 0;
  for (const GeneratedFile& file : files) total += file.size;
  return total;
}

std::string describe_weights(uint64_t tensors, uint64_t tensor_bytes, uint64_t files) {
  return fmt::format("{}, {} in {}", counted(tensors, "tensor"),
                     format_bytes(static_cast<double>(tensor_bytes)), counted(files, "safetensors file"));
}

}  // namespace feedbench::model_load

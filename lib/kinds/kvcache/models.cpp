#include "models.hpp"

#include <algorithm>

namespace feedbench::kvcache {
namespace {

constexpr uint64_t kKeysAndValues = 2;

const std::vector<Model>& all_models() {
  static const std::vector<Model> models{
      {.name = "tiny-1b", .layers = 12, .kv_heads = 4, .head_size = 128},
      {.name = "mistral-7b", .layers = 32, .kv_heads = 8, .head_size = 128},
      {.name = "llama2-7b", .layers = 32, .kv_heads = 32, .head_size = 128},
      {.name = "llama3.1-8b", .layers = 32, .kv_heads = 8, .head_size = 128},
      {.name = "llama3.1-70b-instruct", .layers = 80, .kv_heads = 8, .head_size = 128},
      {.name = "deepseek-v3", .layers = 61, .kv_heads = 0, .head_size = 576},
      {.name = "qwen3-32b", .layers = 64, .kv_heads = 8, .head_size = 128},
      {.name = "gpt-oss-120b", .layers = 36, .kv_heads = 8, .head_size = 64},
      {.name = "gpt-oss-20b", .layers = 24, .kv_heads = 8, .head_size = 64},
  };
  return models;
}

}  // namespace

uint64_t Model::bytes_per_token() const {
  const uint64_t vectors = kv_heads == 0 ? 1 : kKeysAndValues * kv_heads;
  return layers * vectors * head_size * kElementBytes;
}

std::vector<uint64_t> Model::shape(uint64_t tokens) const {
  if (kv_heads == 0) return {layers, tokens, head_size};
  return {layers, kKeysAndValues, tokens, kv_heads, head_size};
}

Strings model_names() {
  Strings names;
  for (const Model& model : all_models()) names.push_back(model.name);
  return names;
}

const Model& find_model(const std::string& name) {
  return *std::ranges::find(all_models(), name, &Model::name);
}

}  // namespace feedbench::kvcache

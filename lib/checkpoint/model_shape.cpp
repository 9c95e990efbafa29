#include "model_shape.hpp"

#include <algorithm>
#include <map>

namespace feedbench {

uint64_t bytes_per_number(ModelSettings::NumberType type) {
  using Type = ModelSettings::NumberType;
  static const std::map<Type, uint64_t> bytes{{Type::kInt8, 1}, {Type::kUint8, 1}, {Type::kFp16, 2},
                                              {Type::kBf16, 2}, {Type::kFp32, 4},  {Type::kFp64, 8}};
  return bytes.at(type);
}

uint64_t stage_of(const ModelSettings& model, uint64_t rank) {
  // Consecutive ranks hold the slices of one stage, and consecutive stages make one copy.
  return rank / model.tensor_parallelism % model.pipeline_parallelism;
}

LayerRange layers_of(const ModelSettings& model, uint64_t stage) {
  const uint64_t stages = model.pipeline_parallelism;
  const uint64_t layers_per_stage = model.layers / stages;
  // The first stages take one each of the layers that are left over.
  const uint64_t left_over = model.layers % stages;
  const auto first_layer_of = [&](uint64_t index) {
    return 1 + (index * layers_per_stage) + std::min(index, left_over);
  };
  LayerRange range{.first = first_layer_of(stage), .end = first_layer_of(stage + 1)};

  const bool is_transformer = model.layer_part_bytes.empty() && model.layers > 0;
  if (!is_transformer) return range;
  // The first stage also has the embedding, and the last stage the output head and the final norm.
  if (stage == 0) range.first = 0;
  if (stage + 1 == stages) range.end += 2;
  return range;
}

uint64_t key_value_size(const ModelSettings& model) {
  const uint64_t head_size = model.attention_heads == 0 ? 0 : model.hidden_size / model.attention_heads;
  return head_size * model.key_value_heads;
}

}  // namespace feedbench

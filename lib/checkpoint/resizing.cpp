#include "checkpoint/resizing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace feedbench {
namespace {

/// From so many layers on, leaving out a part of one changes the size by less than a tenth.
constexpr double kLayersThatNeedNoNarrowing = 10;
constexpr double kMostResizedLayers = 10'000;
/// Narrowed sizes are multiples of this, so that ranks can divide them.
constexpr uint64_t kWidthUnit = 64;

/// The multiple of `unit` that lies at or below `value` times `factor`, and at least `unit`.
uint64_t scaled_to_multiple(uint64_t value, double factor, uint64_t unit) {
  const auto scaled = static_cast<uint64_t>(static_cast<double>(value) * factor);
  return std::max<uint64_t>(scaled / unit, 1) * unit;
}

}  // namespace

ModelSettings resized_model(ModelSettings model, double factor) {
  if (!model.layer_part_bytes.empty() || !model.optimizer_group_bytes.empty()) return model;
  if (model.hidden_size == 0) {
    model.model_states_bytes = scaled_to_multiple(model.model_states_bytes, factor, 1);
    return model;
  }

  const auto stages = static_cast<double>(model.pipeline_parallelism);
  const double exact_layers =
      std::min(static_cast<double>(model.layers) * factor, kMostResizedLayers) / stages;
  const bool keeps_width = exact_layers >= kLayersThatNeedNoNarrowing;
  const double layers = keeps_width ? std::floor(exact_layers) : std::max(std::ceil(exact_layers), 1.0);
  // A layer grows with the square of its width, and the embedding with the width and the vocabulary.
  const double width = keeps_width ? 1 : std::sqrt(exact_layers / layers);
  const double vocabulary = width > 0 ? std::min(factor / width, 1.0) : 0;

  model.layers = static_cast<uint64_t>(layers * stages);
  model.hidden_size =
      scaled_to_multiple(model.hidden_size, width, std::max<uint64_t>(model.attention_heads, 1));
  model.feed_forward_size = scaled_to_multiple(model.feed_forward_size, width, kWidthUnit);
  model.vocabulary_size = scaled_to_multiple(model.vocabulary_size, vocabulary, kWidthUnit);
  return model;
}

std::string describe_narrowing(const ModelSettings& resized, const ModelSettings& real) {
  if (4 * resized.hidden_size >= 3 * real.hidden_size) return {};
  return fmt::format("layers of width {}, not {}", resized.hidden_size, real.hidden_size);
}

Strings size_overrides(const ModelSettings& model) {
  if (model.hidden_size == 0) return {fmt::format("model.model_size_bytes={}", model.model_states_bytes)};
  return {fmt::format("model.num_layers={}", model.layers),
          fmt::format("model.transformer.hidden_size={}", model.hidden_size),
          fmt::format("model.transformer.ffn_hidden_size={}", model.feed_forward_size),
          fmt::format("model.transformer.vocab_size={}", model.vocabulary_size)};
}

}  // namespace feedbench

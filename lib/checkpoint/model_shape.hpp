#pragma once

// What both layouts know of a model and of its place on the ranks.

#include "checkpoint/settings.hpp"

namespace feedbench {

/// The size of one number of that type.
uint64_t bytes_per_number(ModelSettings::NumberType type);

/// The pipeline stage that a rank holds a part of.
uint64_t stage_of(const ModelSettings& model, uint64_t rank);

/// Layers by their numbers in file names. The model's own are 1 to L. A transformer also has its embedding
/// as 0, its output head as L + 1 and its final norm as L + 2.
struct LayerRange {
  uint64_t first = 0;
  uint64_t end = 0;  ///< One past the last.
};

/// The layers of one pipeline stage.
LayerRange layers_of(const ModelSettings& model, uint64_t stage);

/// The rows of a layer's matrix of keys, and of its matrix of values.
uint64_t key_value_size(const ModelSettings& model);

}  // namespace feedbench

#pragma once

// The models whose KV caches can be emulated.

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace feedbench::kvcache {

/// What the size of a model's KV cache follows from. Each element has 2 bytes.
struct Model {
  std::string name;
  uint64_t layers = 0;
  /// 0 for multi-head latent attention, which keeps one vector for keys and values together.
  uint64_t kv_heads = 0;
  uint64_t head_size = 0;  ///< The elements of a head, or of that vector.

  /// Over all layers.
  [[nodiscard]] uint64_t bytes_per_token() const;
  /// The shape of the array that holds so many tokens.
  [[nodiscard]] std::vector<uint64_t> shape(uint64_t tokens) const;
};

constexpr uint64_t kElementBytes = 2;

/// The names of all models.
Strings model_names();
/// The model of that name, which must be among `model_names`.
const Model& find_model(const std::string& name);

}  // namespace feedbench::kvcache

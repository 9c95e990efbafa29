#pragma once

// Tensor parallelism: which bytes of a tensor each rank of a replica needs.
//
// A matrix is stored row by row. As in vLLM, a layer's last projections are divided by columns, so that a
// rank needs a piece of every row. Any other matrix is divided by rows, and each rank needs all of a vector.

#include "safetensors.hpp"

namespace feedbench::model_load {

/// One of several equal parts.
struct Share {
  uint64_t index = 0;
  uint64_t count = 1;

  /// Where this part of `total` items begins. The parts differ by at most one item, and leave out none.
  [[nodiscard]] uint64_t begin(uint64_t total) const;
  /// Where it ends, which is where the next part begins.
  [[nodiscard]] uint64_t end(uint64_t total) const;
};

/// Runs of bytes of one length, at equal distances.
struct Slice {
  uint64_t offset = 0;  ///< Of the first run, counted as `Tensor::offset` is.
  uint64_t run_bytes = 0;
  uint64_t runs = 1;
  uint64_t stride = 0;  ///< From the start of a run to the start of the next.
};

/// Whether the ranks of a replica divide the tensor among them. Otherwise each needs all of it.
bool is_divided(const Tensor& tensor);

/// The bytes of the tensor that one rank of a replica needs.
Slice slice_of(const Tensor& tensor, const Share& rank);

/// As many bytes as `slice_of` gives, in one run. The ranks' runs still cover a divided tensor once.
Slice joined_slice_of(const Tensor& tensor, const Share& rank);

}  // namespace feedbench::model_load

#include "slices.hpp"

#include <algorithm>

namespace feedbench::model_load {
namespace {

/// Whether a part of the name is that of a projection which ends an attention or a feed-forward block, in
/// the common families of models.
bool is_named_as_last_projection(const std::string& name) {
  static const Strings projections{"o_proj", "down_proj", "out_proj", "dense_4h_to_h", "fc2", "w2", "wo"};
  const Strings parts = split(name, ".");
  return std::ranges::find_first_of(parts, projections) != parts.end();
}

bool is_divided_by_columns(const Tensor& tensor) {
  if (tensor.shape.size() != 2 || !is_named_as_last_projection(tensor.name)) return false;
  // A column of a type with fewer than 8 bits has no bytes of its own.
  const uint64_t row_bytes = tensor.bytes / tensor.shape[0];
  return tensor.shape[1] > 0 && row_bytes % tensor.shape[1] == 0;
}

}  // namespace

uint64_t Share::begin(uint64_t total) const {
  return (index * (total / count)) + std::min(index, total % count);
}

uint64_t Share::end(uint64_t total) const { return Share{.index = index + 1, .count = count}.begin(total); }

bool is_divided(const Tensor& tensor) {
  if (tensor.shape.size() < 2 || tensor.bytes == 0) return false;
  const uint64_t rows = tensor.shape[0];
  return rows > 0 && tensor.bytes % rows == 0;
}

Slice slice_of(const Tensor& tensor, const Share& rank) {
  if (rank.count == 1 || !is_divided(tensor)) return {.offset = tensor.offset, .run_bytes = tensor.bytes};
  const uint64_t rows = tensor.shape[0];
  const uint64_t row_bytes = tensor.bytes / rows;
  if (!is_divided_by_columns(tensor)) {
    return {.offset = tensor.offset + (rank.begin(rows) * row_bytes),
            .run_bytes = (rank.end(rows) - rank.begin(rows)) * row_bytes};
  }
  const uint64_t columns = tensor.shape[1];
  const uint64_t element_bytes = row_bytes / columns;
  return {.offset = tensor.offset + (rank.begin(columns) * element_bytes),
          .run_bytes = (rank.end(columns) - rank.begin(columns)) * element_bytes,
          .runs = rows,
          .stride = row_bytes};
}

Slice joined_slice_of(const Tensor& tensor, const Share& rank) {
  const Slice slice = slice_of(tensor, rank);
  const uint64_t of_lower_ranks = (slice.offset - tensor.offset) * slice.runs;
  return {.offset = tensor.offset + of_lower_ranks, .run_bytes = slice.run_bytes * slice.runs};
}

}  // namespace feedbench::model_load

#pragma once

#include "config/keys.hpp"

namespace feedbench::vector_search {

/// All that decides the bytes of an index.
struct IndexShape {
  uint64_t points = 0;  ///< In all segments together.
  uint64_t dimension = 0;
  std::string element_type;
  uint64_t degree = 0;  ///< The neighbours of each node.
  uint64_t segments = 0;

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
  /// Why no index can have this shape, or empty. The other methods need a shape without a fault.
  [[nodiscard]] std::string fault() const;

  /// The bytes of one element of a vector.
  [[nodiscard]] uint64_t element_bytes() const;
  /// A mask for four bytes of a vector, which makes any bits into finite numbers.
  [[nodiscard]] uint32_t finite_mask() const;
  /// The points of one segment. The first segments have one more than the last, unless all are equal.
  [[nodiscard]] uint64_t points_of(uint64_t segment) const;
  /// KEY=VALUE for each field.
  [[nodiscard]] Strings settings() const;
  /// Those of `settings` that `other` does not have.
  [[nodiscard]] Strings settings_unlike(const IndexShape& other) const;
  /// "1000000 vectors of 1536 float32, degree 64, in 1 segment".
  [[nodiscard]] std::string describe() const;

  bool operator==(const IndexShape&) const = default;
  void serialize(auto& archive) { archive(points, dimension, element_type, degree, segments); }
};

}  // namespace feedbench::vector_search

#include "index_shape.hpp"

#include <fmt/format.h>

#include <array>

#include "config/value_types.hpp"

namespace feedbench::vector_search {
namespace {

/// A node's number has 32 bits.
constexpr uint64_t kMostPointsOfSegment = UINT32_MAX;
constexpr uint64_t kMostSegments = 1024;
/// A sector's checksum takes the place of its first four bytes.
constexpr uint64_t kLeastDimension = 4;
constexpr uint64_t kMostDimension = 65536;
constexpr uint64_t kLeastDegree = 2;
/// DiskANN's own limit.
constexpr uint64_t kMostDegree = 512;

struct ElementType {
  const char* name;
  uint64_t bytes;
  uint32_t finite_mask;  ///< It clears the highest bit of each exponent.
};
constexpr std::array<ElementType, 4> kElementTypes{{
    {.name = "float32", .bytes = 4, .finite_mask = 0xBFFFFFFF},
    {.name = "float16", .bytes = 2, .finite_mask = 0xBFFFBFFF},
    {.name = "int8", .bytes = 1, .finite_mask = 0xFFFFFFFF},
    {.name = "uint8", .bytes = 1, .finite_mask = 0xFFFFFFFF},
}};

Strings element_type_names() {
  Strings names;
  for (const ElementType& type : kElementTypes) names.emplace_back(type.name);
  return names;
}

const ElementType& element_type_named(const std::string& name) {
  return *std::ranges::find(kElementTypes, name, &ElementType::name);
}

}  // namespace

// clang-format off
Keys IndexShape::keys() {
  return {
    {"vector.points", "1000000", "Vectors in the [index](vector-index.md), over all its segments", whole(points, 1, kMostSegments * kMostPointsOfSegment)},
    {"vector.dimension", "1536", "Elements in each vector", whole(dimension, kLeastDimension, kMostDimension)},
    {"vector.element_type", "float32", "float32, float16, int8 or uint8", choice(element_type, element_type_names())},
    {"vector.degree", "64", "Neighbours of each node, which DiskANN calls R", whole(degree, kLeastDegree, kMostDegree)},
    {"vector.segments", "1", "Files among which the points are divided. Each query searches all of them at once", whole(segments, 1, kMostSegments)},
  };
}
// clang-format on

std::string IndexShape::fault() const {
  const bool is_in_range = has(element_type_names(), element_type) && dimension >= kLeastDimension &&
                           dimension <= kMostDimension && degree >= kLeastDegree && degree <= kMostDegree &&
                           segments >= 1 && segments <= kMostSegments;
  if (!is_in_range) return "a setting is out of its range";
  const uint64_t fewest_points = points_of(segments - 1);
  if (fewest_points <= degree)
    return fmt::format("a segment of {} cannot give each {} neighbours", counted(fewest_points, "point"),
                       degree);
  if (points_of(0) > kMostPointsOfSegment)
    return fmt::format("a segment has {} points, and the limit is {}", points_of(0), kMostPointsOfSegment);
  return {};
}

uint64_t IndexShape::element_bytes() const { return element_type_named(element_type).bytes; }

uint32_t IndexShape::finite_mask() const { return element_type_named(element_type).finite_mask; }

uint64_t IndexShape::points_of(uint64_t segment) const {
  return (points / segments) + (segment < points % segments ? 1 : 0);
}

Strings IndexShape::settings() const {
  return {fmt::format("vector.points={}", points), fmt::format("vector.dimension={}", dimension),
          "vector.element_type=" + element_type, fmt::format("vector.degree={}", degree),
          fmt::format("vector.segments={}", segments)};
}

Strings IndexShape::settings_unlike(const IndexShape& other) const {
  Strings own = settings();
  std::erase_if(own,
                [others = other.settings()](const std::string& setting) { return has(others, setting); });
  return own;
}

std::string IndexShape::describe() const {
  return fmt::format("{} vectors of {} {}, degree {}, in {}", points, dimension, element_type, degree,
                     counted(segments, "segment"));
}

}  // namespace feedbench::vector_search

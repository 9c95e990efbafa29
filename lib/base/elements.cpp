#include "base/elements.hpp"

#include <fmt/format.h>

#include <array>

#include "base/error.hpp"

namespace feedbench {
namespace {

struct NamedElementType {
  std::string_view name;
  ElementType type;
};

constexpr auto kElementTypes = std::to_array<NamedElementType>({
    {"uint8", {'u', 1}},
    {"int8", {'i', 1}},
    {"uint16", {'u', 2}},
    {"int16", {'i', 2}},
    {"uint32", {'u', 4}},
    {"int32", {'i', 4}},
    {"uint64", {'u', 8}},
    {"int64", {'i', 8}},
    {"float16", {'f', 2}},
    {"float32", {'f', 4}},
    {"float64", {'f', 8}},
});

}  // namespace

Strings element_type_names() {
  Strings names;
  for (const NamedElementType& row : kElementTypes) names.emplace_back(row.name);
  return names;
}

ElementType element_type(std::string_view name) {
  for (const NamedElementType& row : kElementTypes) {
    if (row.name == name) return row.type;
  }
  throw failure(fmt::format("the element type {} is unknown", name));
}

}  // namespace feedbench

#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.hpp"

namespace feedbench {

/// A number type as NumPy names it.
struct ElementType {
  char kind;  ///< 'u', 'i' or 'f'
  uint64_t bytes;
};

inline Strings element_type_names() {
  return split("uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64");
}

/// For one of those names.
inline ElementType element_type(std::string_view name) {
  return {name.at(0), parse_digits(name.substr(name.find('t') + 1)).value_or(8) / 8};
}

}  // namespace feedbench

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace feedbench {

using Dims = std::vector<uint64_t>;

/// The choices that belong to one format, by the names under which a manifest stores them. A choice that is
/// at its default is left out, so that equal datasets compare equal.
using FormatOption = std::variant<bool, uint64_t, std::string, Dims>;
using FormatOptions = std::map<std::string, FormatOption>;

/// How samples become the bytes of a file, within a format.
struct Encoding {
  std::string compression = "none";
  uint64_t level = 0;
  Dims dims;  ///< A sample's shape in elements. Empty for rows × columns.
  std::string element_type = "uint8";
  FormatOptions options;

  [[nodiscard]] bool compressed() const { return compression != "none"; }
  /// One of the format's own choices, or `fallback` when it is not set with that type.
  template <class T>
  [[nodiscard]] T option(const std::string& name, const T& fallback) const {
    const auto found = options.find(name);
    const T* value = found == options.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? fallback : *value;
  }

  bool operator==(const Encoding&) const = default;
  void serialize(auto& archive) { archive(compression, level, dims, element_type, options); }
};

}  // namespace feedbench

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "config/settings.hpp"

namespace feedbench {

/// The limit for any YAML file.
constexpr uint64_t kLargestYaml = kMiB;

struct FlatYaml {
  std::vector<Setting> leaves;  ///< Under dotted spellings, each with its file and line. `key` is left empty.
  Strings notes;                ///< On what a merge key brought in, and another key then replaced.
};

/// A YAML document that is a map, as PyYAML reads it. Throws a usage error for a tag that is not plain data,
/// and past the limits of docs/commands.md.
FlatYaml flatten_file(std::string_view yaml, const std::string& name);
/// The items of a YAML document that is a list of words.
Strings list_file(std::string_view yaml, const std::string& name);

}  // namespace feedbench

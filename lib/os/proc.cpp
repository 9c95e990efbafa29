#include "proc.hpp"

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"

namespace feedbench {

Strings lines_of(const std::string& path) { return split(read_file(path).value_or(""), "\n"); }

std::optional<uint64_t> number_in(const std::string& path) {
  return parse_digits(trim(read_file(path).value_or("")));
}

Properties properties_in(const std::string& path) {
  Properties properties;
  for (const std::string_view line : lines_of(path)) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string name(trim(line.substr(0, colon)));
    auto found = std::ranges::find(properties, name, &Properties::value_type::first);
    if (found == properties.end()) found = properties.emplace(properties.end(), name, "");
    found->second = trim(line.substr(colon + 1));
  }
  return properties;
}

std::optional<uint64_t> bytes_of(const Properties& properties, std::string_view name) {
  const auto found = std::ranges::find(properties, name, &Properties::value_type::first);
  if (found == properties.end()) return std::nullopt;
  const auto kib = parse_digits(found->second.substr(0, found->second.find(' ')));
  return kib ? std::optional(*kib * kKiB) : std::nullopt;
}

Strings names_in(const std::string& folder) {
  Strings names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename());
  return names;
}

}  // namespace feedbench

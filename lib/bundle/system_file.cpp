#include "system_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/input_file.hpp"
#include "base/json.hpp"
#include "base/redactor.hpp"
#include "config/yaml_input.hpp"

namespace feedbench {
namespace {

constexpr const char* kShapeOfSystemFile =
    "a system file is one YAML map with `organization`, `name` and a map `storage`, as in "
    "configs/system.yaml";

constexpr std::pair<std::string_view, std::string_view> kExampleFiles[] = {
#include "examples.inc"
};

std::vector<Setting> leaves_of_system_file(const std::string& text, const std::string& path) {
  try {
    return flatten_file(text, path).leaves;
  } catch (const Error& error) {
    // The parser's own advice is about workloads.
    throw usage_error(error.cause,
                      fmt::format("mend the file, indenting with spaces: {}", kShapeOfSystemFile));
  }
}

bool can_name_a_folder(const std::string& name) {
  // The archive's name holds two such names, and must fit in the 255 bytes that a file system allows.
  constexpr size_t kLongestName = 100;
  // Writing JSON replaces bytes that are not UTF-8, so bundle.json could not name such a folder.
  const bool is_utf8 = Json::parse(text_of(name)) == name;
  const auto is_refused = [](unsigned char c) { return c == '/' || c == '\\' || c < ' '; };
  return !name.empty() && !name.starts_with('.') && name.size() <= kLongestName && is_utf8 &&
         std::ranges::none_of(name, is_refused);
}

void require_complete(const SystemDescription& system, const std::string& path) {
  Strings missing;
  if (system.organization.empty()) missing.emplace_back("`organization`");
  if (system.name.empty()) missing.emplace_back("`name`");
  if (system.storage.empty()) missing.emplace_back("a map `storage`");
  if (!missing.empty())
    throw usage_error(fmt::format("{} lacks {}", path, listed(missing, "and")), kShapeOfSystemFile);
}

SystemDescription parse_system_file(const std::string& text, const std::string& path) {
  constexpr std::string_view kStoragePrefix = "storage.";
  SystemDescription system;
  std::map<std::string, std::string> origins;  // Where each key first stands in the file.
  for (const Setting& leaf : leaves_of_system_file(text, path)) {
    const std::string key = lower(leaf.spelling);
    const bool is_new = origins.emplace(key, leaf.origin).second;
    if (!is_new)
      throw usage_error(fmt::format("{}: {} is given twice, first at {}", leaf.origin, key, origins[key]),
                        "keep one of the two");
    if (is_secret_name(key))
      throw usage_error(fmt::format("{}: {} looks like a secret", leaf.origin, key),
                        "remove it: a bundle is for others to read");
    if ((key == "organization" || key == "name") && !can_name_a_folder(leaf.value))
      throw usage_error(fmt::format("{}: {} cannot be a folder's name", leaf.origin, key),
                        "use up to 100 bytes of UTF-8, with no slash and no dot in front");
    if (key == "organization") {
      system.organization = leaf.value;
    } else if (key == "name") {
      system.name = leaf.value;
    } else if (key.starts_with(kStoragePrefix)) {
      system.storage.emplace_back(key.substr(kStoragePrefix.size()), leaf.value);
    } else {
      system.other.emplace_back(key, leaf.value);
    }
  }
  require_complete(system, path);
  return system;
}

SystemDescription example_system() {
  const auto* example =
      std::ranges::find(kExampleFiles, "system", [](const auto& file) { return file.first; });
  return parse_system_file(std::string(example->second), "configs/system.yaml");
}

}  // namespace

SystemDescription read_system_file(const std::string& path) {
  return parse_system_file(
      read_input(path, {.what = "system file", .limit = kLargestYaml, .fix = kShapeOfSystemFile}), path);
}

Strings warnings_of_example(const SystemDescription& system, const std::string& name) {
  const SystemDescription example = example_system();
  Strings unedited;
  for (const auto& entry : example.storage) {
    if (std::ranges::count(system.storage, entry) > 0) unedited.push_back("storage." + entry.first);
  }
  // A real system may well have the example's protocol, or its number of servers.
  const bool has_its_storage =
      has(unedited, "storage.product") || 2 * unedited.size() > example.storage.size();
  if (!has_its_storage) unedited.clear();
  if (system.organization == example.organization) unedited.insert(unedited.begin(), "organization");
  if (unedited.empty()) return {};
  return {
      fmt::format("{} is the unedited example in {}, and so may not describe the system that was measured",
                  name, listed(unedited, "and"))};
}

}  // namespace feedbench

#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace feedbench {

/// A submitter's description of the system that was measured.
struct SystemDescription {
  /// Pairs of a dotted key in lower case and its value, in the order of the file.
  using Values = std::vector<std::pair<std::string, std::string>>;

  std::string organization;  ///< The submitter. It is safe to use as the name of a folder.
  std::string name;          ///< The system's name. It is safe to use as the name of a folder.
  Values storage;            ///< The keys below `storage`, without that prefix. Never empty.
  Values other;              ///< All remaining keys.
};

/// Reads the YAML file of `bundle --system`. Throws a usage error that says where the fault is when the file
/// is malformed, lacks a required key, or has a key that looks like a secret.
SystemDescription read_system_file(const std::string& path);

/// A warning that begins with `name` if the description is still that of configs/system.yaml: in its
/// organization, its product, or most of its storage.
Strings warnings_of_example(const SystemDescription& system, const std::string& name);

}  // namespace feedbench

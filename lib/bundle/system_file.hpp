#pragma once

#include <string>
#include <vector>

namespace feedbench {

/// A submitter's description of the storage.
struct System {
  using Values =
      std::vector<std::pair<std::string, std::string>>;  ///< By dotted key, in the order of the file.

  std::string organization;  ///< Both can be the name of a folder.
  std::string name;
  Values storage;
  Values other;
};

/// Reads the YAML file of `bundle --system`. Throws a usage error that says where the fault is.
System read_system(const std::string& path);

}  // namespace feedbench

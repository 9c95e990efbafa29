#pragma once

#include <string>

namespace feedbench {

/// The YAML scalar that PyYAML and yaml-cpp both read as this string, and not as a number, a flag or nothing.
std::string yaml_string(const std::string& value);

}  // namespace feedbench

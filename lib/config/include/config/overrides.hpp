#pragma once

// Overrides on a command line, in Hydra's grammar. A word that Hydra would want in quotes is taken as it is.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace feedbench {

/// The origin of every override.
constexpr const char* kOverrideOrigin = "--param";

/// What "KEY=VALUE" sets, which for a map such as {mean:1,stdev:0.1} is several keys. "~KEY" is "KEY=null".
/// `key` is left empty, and interpolations as they are. Throws a usage error, which never holds a value.
std::vector<Setting> parse_override(std::string_view assignment);

/// The VALUE from which `parse_override` gives that text, in that form.
std::string override_spelling(const std::string& text, Setting::Form form);

/// The text that an override gives to something other than a workload key, such as hydra.run.dir, with its
/// interpolations evaluated. Nothing for null. Throws a usage error.
std::optional<std::string> evaluate_override(const std::string& name, std::string_view value);

}  // namespace feedbench

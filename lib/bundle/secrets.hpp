#pragma once

// Keys and passwords, which a bundle must not pass on.

#include <string>
#include <string_view>

namespace feedbench {

/// What stands in place of a secret.
constexpr std::string_view kRedacted = "REDACTED";

/// Whether a key's name says that its value is a secret.
bool is_secret_name(std::string_view name);

/// A log, with the rest of each line blanked after NAME= or NAME: with such a name. A part of a path is no
/// name.
std::string log_without_secrets(std::string_view text);

/// The same for config.yaml or overrides.yaml, which stays valid. A plain value is never taken for a name.
std::string yaml_without_secrets(std::string_view text);

}  // namespace feedbench

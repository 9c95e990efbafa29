#pragma once

// OmegaConf's ${…} and ??? in the values of a workload.

#include <optional>
#include <string>
#include <string_view>

namespace feedbench {

/// `text` with each ${oc.env:NAME} and ${oc.env:NAME,DEFAULT} read from the environment, and each \${ as a
/// plain ${. Nothing when it comes to null. Throws a usage error, whose cause completes "KEY …", for any
/// other interpolation and for ???. The error never holds a variable's value, nor any of the text of a
/// `secret`.
std::optional<std::string> interpolate(std::string_view text, bool secret);

/// `text` with each \${ as a plain ${, and any interpolation left as it is written.
std::string without_interpolation_escapes(std::string_view text);
/// The text from which either function above gives `value`.
std::string with_interpolation_escapes(std::string_view value);

}  // namespace feedbench

#pragma once

// Values as people type them. Each parser throws a usage error whose cause completes "KEY=VALUE …".

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace feedbench {

enum class Unit : uint8_t { kNone, kBytes, kSeconds };

/// Accepts 1000, 1_000, 1e3 and, where the unit allows, 140MiB or 224ms. The result is finite and in range.
double parse_number(std::string_view text, Unit unit, double lowest, double highest);
/// The same, and whole.
int64_t parse_whole(std::string_view text, Unit unit, double lowest, double highest);
bool parse_flag(std::string_view text);
/// The one of `choices` that `text` is, in any letter case.
std::string parse_choice(std::string_view text, const Strings& choices);
/// Expands a leading "~", and refuses a URL.
std::string parse_path(std::string_view text);
/// A path as above, or a URL with its scheme in lower case.
std::string parse_location(std::string_view text);

}  // namespace feedbench

#pragma once

// Values as people type them. Each parser throws a usage error whose cause completes "KEY=VALUE …".

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace feedbench {

/// What a number measures, which decides the suffixes that it may have.
enum class Unit : uint8_t {
  kNone,      ///< No suffix.
  kBytes,     ///< B, KiB, MiB, GiB or TiB. MB and the like are refused as ambiguous.
  kSeconds,   ///< s, ms or us.
  kLongTime,  ///< Those, or m, min or h. The result is in seconds too.
};

/// Parses 1000, 1_000, 1e3 and, where the unit allows, 140MiB or 224ms. The result is in bytes or seconds,
/// and lies from `lowest` to `highest` inclusive.
double parse_number(std::string_view text, Unit unit, double lowest, double highest);
/// Parses a number as `parse_number` does, and refuses one that has a fraction once its suffix is applied.
int64_t parse_whole(std::string_view text, Unit unit, double lowest, double highest);
/// Parses true, yes, on or 1, and false, no, off or 0, in any letter case.
bool parse_flag(std::string_view text);
/// The one of the lower-case `choices` that `text` spells in any letter case. "false" also stands for "off".
std::string parse_choice(std::string_view text, const Strings& choices);
/// The path with a leading "~" replaced by $HOME. Refuses a URL, and a "~" when HOME is not set.
std::string parse_path(std::string_view text);
/// The scheme of a URL that is only another spelling of a path.
constexpr const char* kFileScheme = "file";
/// A URL with its scheme in lower case, or else a path as `parse_path` gives it. file:///PATH becomes /PATH,
/// in which "%" is an ordinary character, as it is to DLIO.
std::string parse_location(std::string_view text);

}  // namespace feedbench

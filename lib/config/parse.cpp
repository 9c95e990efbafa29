#include "config/parse.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/advice.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace feedbench {
namespace {

std::string fix_for_several_values() {
  return "give one value, and repeat the command for each of the others" +
         by_program(", or use `feedbench sweep`", "");
}

/// Whether the text is a list, or one of the sweeps with which Hydra runs a job once for each of several
/// values.
bool is_several_values(std::string_view text) {
  return contains(text, ",") || text.starts_with("range(") || text.starts_with("choice(");
}

Error several_values_error(std::string_view text) {
  if (contains(text, "="))
    return usage_error("has a comma before another key",
                       "separate overrides with blanks: " + as_overrides({"A=1", "B=2"}));
  return usage_error("is several values, where one is needed", fix_for_several_values());
}

/// Whether the commas could stand between thousands, as in 1,000,000.
bool has_thousands(const Strings& groups) {
  const bool starts_well = groups[0].size() <= 3 && !groups[0].starts_with('0');
  return starts_well && std::all_of(groups.begin() + 1, groups.end(),
                                    [](const std::string& group) { return group.size() == 3; });
}

/// The error for a number with a comma, which may stand between values, between thousands, or for the decimal
/// point. The error offers each reading that fits.
Error comma_error(std::string_view text, bool takes_fraction) {
  const Strings groups = split(text, ",");
  const auto is_digits = [](const std::string& group) { return parse_digits(group).has_value(); };
  if (groups.size() < 2 || !std::ranges::all_of(groups, is_digits)) return several_values_error(text);
  Strings meanings;
  if (groups.size() == 2 && takes_fraction) meanings.push_back(join(groups, "."));
  if (has_thousands(groups)) meanings.push_back(join(groups, ""));
  if (meanings.empty()) return several_values_error(text);
  return usage_error("has a comma, which could mean two things",
                     fmt::format("write {}; if these are several values, {}", listed(meanings, "or"),
                                 fix_for_several_values()));
}

const char* fix_for_suffix(Unit unit) {
  if (unit == Unit::kBytes) return "give bytes, or use KiB, MiB, GiB or TiB";
  if (unit == Unit::kSeconds) return "give seconds, or use s, ms or us";
  if (unit == Unit::kLongTime) return "give seconds, or a time such as 90s, 30m or 2h";
  return "give a plain number";
}

/// The value in bytes or seconds. `suffix` is in lower case, and may be empty.
double apply_suffix(double value, const std::string& suffix, Unit unit) {
  static const std::map<std::string, double> kBytesPerSuffix{
      {"b", 1}, {"kib", kKiB}, {"mib", kMiB}, {"gib", kGiB}, {"tib", kGiB * kKiB}};
  static const std::map<std::string, double> kSuffixesPerSecond{{"s", 1}, {"ms", 1e3}, {"us", 1e6}};
  static const std::map<std::string, double> kSecondsPerSuffix{{"m", 60}, {"min", 60}, {"h", 3600}};
  const bool is_time = unit == Unit::kSeconds || unit == Unit::kLongTime;
  if (suffix.empty()) return value;
  if (unit == Unit::kBytes && kBytesPerSuffix.contains(suffix)) return value * kBytesPerSuffix.at(suffix);
  if (is_time && kSuffixesPerSecond.contains(suffix)) return value / kSuffixesPerSecond.at(suffix);
  if (unit == Unit::kLongTime && kSecondsPerSuffix.contains(suffix))
    return value * kSecondsPerSuffix.at(suffix);
  if (suffix == "%") throw usage_error("is a percentage", fmt::format("write {:.15g}", value / 100));
  throw usage_error("has a unit that is unknown here, or ambiguous", fix_for_suffix(unit));
}

}  // namespace

double parse_number(std::string_view text, Unit unit, double lowest, double highest) {
  std::string digits(text);
  // from_chars takes neither a plus sign nor underscores.
  if (digits.starts_with('+')) digits.erase(0, 1);
  std::erase(digits, '_');
  if (digits.size() > 1 && digits[0] == '0' && parse_digits(digits))
    throw usage_error("has a leading zero, which some YAML readers take for octal", "leave it out");
  if (is_several_values(text)) throw comma_error(text, true);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  const std::string range = fmt::format("give a number from {:.15g} to {:.15g}", lowest, highest);
  const std::string form = unit == Unit::kLongTime ? fix_for_suffix(unit) : range;
  if (error != std::errc() || !std::isfinite(value)) throw usage_error("is not a number", form);
  const std::string suffix = lower(trim(end));
  if (suffix.find_first_of("0123456789") != std::string::npos) throw usage_error("is not a number", form);
  value = apply_suffix(value, suffix, unit);
  if (value < lowest || value > highest) throw usage_error("is out of range", range);
  return value;
}

int64_t parse_whole(std::string_view text, Unit unit, double lowest, double highest) {
  if (is_several_values(text)) throw comma_error(text, false);
  const double value = parse_number(text, unit, lowest, highest);
  if (value != std::floor(value)) throw usage_error("is not a whole number", "leave out the fraction");
  return static_cast<int64_t>(value);
}

bool parse_flag(std::string_view text) {
  if (has({"true", "yes", "on", "1"}, lower(text))) return true;
  if (has({"false", "no", "off", "0"}, lower(text))) return false;
  if (is_several_values(text)) throw several_values_error(text);
  throw usage_error("is neither true nor false", "write true or false");
}

std::string parse_choice(std::string_view text, const Strings& choices) {
  std::string choice = lower(text);
  // YAML 1.1 tools rewrite a bare `off` as `false`.
  if (choice == "false" && has(choices, "off")) choice = "off";
  if (has(choices, choice)) return choice;
  if (is_several_values(text)) throw several_values_error(text);
  throw usage_error("is not supported", "choose from: " + join(choices, ", "));
}

std::string parse_path(std::string_view text) {
  if (contains(text, "://")) throw usage_error("is a URL, where a path is needed", "give a path");
  if (text != "~" && !text.starts_with("~/")) return std::string(text);
  const std::string home = environment("HOME");
  if (home.empty()) throw usage_error("starts with ~, but HOME is not set", "give the full path");
  return home + std::string(text.substr(1));
}

std::string parse_location(std::string_view text) {
  const std::string_view scheme = url_scheme(text);
  if (scheme.empty()) return parse_path(text);
  if (lower(scheme) == kFileScheme) {
    const std::string_view path = text.substr(text.find("//") + 2);
    if (!path.starts_with('/'))
      throw usage_error("is a file URL without an absolute path", "write file:///PATH, or only the path");
    return parse_path(path);
  }
  return lower(scheme) + std::string(text.substr(scheme.size()));
}

}  // namespace feedbench

#include "config/parse.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <map>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace feedbench {
namespace {

double scaled(double value, const std::string& suffix, Unit unit) {
  static const std::map<std::string, double> kSizes{
      {"b", 1}, {"kib", kKiB}, {"mib", kMiB}, {"gib", kGiB}, {"tib", kGiB * kKiB}};
  static const std::map<std::string, double> kPerSecond{{"s", 1}, {"ms", 1e3}, {"us", 1e6}};
  if (suffix.empty()) return value;
  if (unit == Unit::kBytes && kSizes.contains(suffix)) return value * kSizes.at(suffix);
  if (unit == Unit::kSeconds && kPerSecond.contains(suffix)) return value / kPerSecond.at(suffix);
  if (suffix.starts_with(','))
    throw usage_error("has a comma, which could mean two things", "write 0.224 or 1000");
  throw usage_error("has a unit that is unknown here, or ambiguous",
                    unit == Unit::kBytes     ? "give bytes, or use KiB, MiB, GiB or TiB"
                    : unit == Unit::kSeconds ? "give seconds, or use s, ms or us"
                                             : "give a plain number");
}

}  // namespace

double parse_number(std::string_view text, Unit unit, double lowest, double highest) {
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  std::erase(digits, '_');
  if (digits.size() > 1 && digits[0] == '0' && parse_digits(digits))
    throw usage_error("has a leading zero, which some YAML readers take for octal", "leave it out");
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  const std::string range = fmt::format("give a number from {:.15g} to {:.15g}", lowest, highest);
  if (error != std::errc() || !std::isfinite(value)) throw usage_error("is not a number", range);
  value = scaled(value, lower(trim(end)), unit);
  if (value < lowest || value > highest) throw usage_error("is out of range", range);
  return value;
}

int64_t parse_whole(std::string_view text, Unit unit, double lowest, double highest) {
  const double value = parse_number(text, unit, lowest, highest);
  if (value != std::floor(value)) throw usage_error("is not a whole number", "leave out the fraction");
  return static_cast<int64_t>(value);
}

bool parse_flag(std::string_view text) {
  if (has({"true", "yes", "on", "1"}, lower(text))) return true;
  if (has({"false", "no", "off", "0"}, lower(text))) return false;
  throw usage_error("is neither true nor false", "write true or false");
}

std::string parse_choice(std::string_view text, const Strings& choices) {
  std::string choice = lower(text);
  // YAML 1.1 tools rewrite a bare `off` as `false`.
  if (choice == "false" && has(choices, "off")) choice = "off";
  if (!has(choices, choice)) throw usage_error("is not supported", "choose from: " + join(choices, ", "));
  return choice;
}

std::string parse_path(std::string_view text) {
  if (contains(text, "://")) throw usage_error("is a URL, where a path is needed", "give a path");
  if (text != "~" && !text.starts_with("~/")) return std::string(text);
  if (environment("HOME").empty())
    throw usage_error("starts with ~, but HOME is not set", "give the full path");
  return environment("HOME").append(text.substr(1));
}

std::string parse_location(std::string_view text) {
  const std::string_view scheme = url_scheme(text);
  return scheme.empty() ? parse_path(text) : lower(scheme).append(text.substr(scheme.size()));
}

}  // namespace feedbench

#include "units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/json.hpp"
#include "config/parse.hpp"
#include "sizing/sizing.hpp"

namespace feedbench {
namespace {

/// The bytes of a unit such as "TB" or "tib". Nothing for any other word.
std::optional<double> bytes_of_unit(std::string_view unit) {
  constexpr std::string_view kPrefixes = "kmgtpe";
  const std::string name = lower(unit);
  if (name == "b") return 1;
  const size_t index = name.empty() ? std::string_view::npos : kPrefixes.find(name.front());
  if (index == std::string_view::npos) return std::nullopt;
  if (name.substr(1) == "b") return std::pow(1000, index + 1);
  if (name.substr(1) == "ib") return std::pow(1024, index + 1);
  return std::nullopt;
}

/// `speeds` are in Gbit/s, from the slowest to the fastest.
Links links_for(double bytes_per_second, std::initializer_list<uint64_t> speeds) {
  const double needed = to_gbit(bytes_per_second) / kUsableLinkShare;
  for (const uint64_t speed : speeds) {
    if (static_cast<double>(speed) >= needed) return {.count = 1, .gbit_per_second = speed};
  }
  const uint64_t fastest = std::max(speeds);
  return {.count = std::ceil(needed / static_cast<double>(fastest)), .gbit_per_second = fastest};
}

}  // namespace

double parse_capacity(std::string_view text) {
  constexpr double kLargest = 1e18;
  constexpr const char* kFix = "give a size such as 40TB (40 × 10^12 bytes) or 40TiB (40 × 2^40 bytes)";
  const size_t last_digit = text.find_last_of("0123456789");
  if (last_digit == std::string_view::npos) throw usage_error("is not a size", kFix);
  const std::string_view unit = trim(text.substr(last_digit + 1));
  if (unit.empty()) throw usage_error("has no unit", kFix);
  const std::optional<double> unit_bytes = bytes_of_unit(unit);
  if (!unit_bytes) throw usage_error("has a unit that is unknown here, or ambiguous", kFix);
  if (unit.ends_with('b') && lower(unit) != unit) throw usage_error("has a unit of bits", kFix);

  double bytes = 0;
  try {
    bytes = std::round(parse_number(text.substr(0, last_digit + 1), Unit::kNone, -HUGE_VAL, HUGE_VAL) *
                       *unit_bytes);
  } catch (const Error&) {
    throw usage_error("is not a size", kFix);
  }
  if (bytes < 1 || bytes > kLargest) throw usage_error("is out of range", "give a size from 1B to 1EB");
  return bytes;
}

std::string format_decimal(double bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  if (bytes < 1000) return fmt::format("{:.0f} B", bytes);
  const size_t unit = std::min(static_cast<size_t>(std::log10(bytes) / 3), kUnits.size() - 1);
  const double amount = bytes / std::pow(1000, unit);
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 2 : 1, kUnits[unit]);
}

std::string format_both(double bytes, std::string_view per) {
  if (bytes < 1000) return fmt::format("{}{}", format_decimal(bytes), per);
  return fmt::format("{}{} ({}{})", format_decimal(bytes), per, format_bytes(bytes), per);
}

std::string format_amount(double amount) {
  constexpr double kMostDecimals = 12;
  if (amount == 0) return "0";
  const double decimals = std::clamp(2 - std::floor(std::log10(amount)), 0.0, kMostDecimals);
  return fmt::format("{:.{}f}", amount, static_cast<int>(decimals));
}

Json whole_json(double number) {
  constexpr double kLargestWhole = 1.8e19;
  return number <= kLargestWhole ? Json(static_cast<uint64_t>(std::round(number))) : Json(number);
}

Links Links::ethernet_for(double bytes_per_second) {
  return links_for(bytes_per_second, {1, 10, 25, 50, 100, 200, 400, 800});
}

Links Links::infiniband_for(double bytes_per_second) {
  return links_for(bytes_per_second, {100, 200, 400, 800});
}

std::string Links::describe() const {
  if (count == 1) return fmt::format("{} Gbit/s", gbit_per_second);
  return fmt::format("{:.0f} × {} Gbit/s", count, gbit_per_second);
}

}  // namespace feedbench

#include "formats/size_distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "base/random.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

constexpr double kAllPercent = 100;

Quantiles parse_quantiles(std::string_view typed, double highest, Unit unit) {
  constexpr const char* kExample = "write PERCENT:VALUE for each row, as in [0:10,50:100,100:4000]";
  Quantiles table;
  for (const Record& entry : records_in_text(typed)) {
    if (entry.size() != 1) throw usage_error("has an entry that is not one row", kExample);
    // With a blank after the colon, YAML has made a map of the row.
    const auto& [key, text] = entry.front();
    const Strings row = key.empty() ? split(text, ":") : Strings{key, text};
    if (row.size() != 2) throw usage_error("has an entry that is not one row", kExample);
    table.emplace_back(parse_number(trim(row[0]), Unit::kNone, 0, kAllPercent),
                       parse_number(trim(row[1]), unit, 1, highest));
  }
  if (table.empty()) return table;
  const auto falls = [](const auto& row, const auto& next) {
    return next.first <= row.first || next.second < row.second;
  };
  if (table.front().first != 0 || table.back().first != kAllPercent ||
      std::ranges::adjacent_find(table, falls) != table.end())
    throw usage_error("does not rise from 0 percent, the smallest value, to 100 percent, the largest",
                      kExample);
  return table;
}

Strings rows_of(const Quantiles& table) {
  Strings rows;
  for (const auto& [percent, value] : table) rows.push_back(fmt::format("{}:{}", percent, value));
  return rows;
}

double value_at(const Quantiles& table, double percent) {
  const auto above = std::ranges::upper_bound(table, percent, {}, &Quantiles::value_type::first);
  if (above == table.end()) return table.back().second;
  const auto& [low_percent, low_value] = *std::prev(above);
  const double share = (percent - low_percent) / (above->first - low_percent);
  return low_value + (share * (above->second - low_value));
}

/// Box and Muller's method is written out, since std::lognormal_distribution differs between libraries, and
/// stored datasets depend on these values.
double lognormal_value(double mean, double stdev, Random& random) {
  const double radius = std::sqrt(-2 * std::log(unit_fraction(random())));
  const double normal = radius * std::cos(2 * std::numbers::pi * unit_fraction(random()));
  const double log_variance = std::log(1 + ((stdev / mean) * (stdev / mean)));
  return mean * std::exp((std::sqrt(log_variance) * normal) - (log_variance / 2));
}

}  // namespace

std::string text_of_quantiles(const Quantiles& table) { return "[" + join(rows_of(table), ",") + "]"; }

ValueType quantiles(Quantiles& field, double highest, Unit unit) {
  const auto spell = [=](std::string_view typed) {
    const Quantiles table = parse_quantiles(typed, highest, unit);
    return CanonicalValue{.type = table.empty() ? CanonicalValue::Type::kList : CanonicalValue::Type::kNames,
                          .text = text_of_quantiles(table),
                          .items = rows_of(table)};
  };
  return {.spell = spell,
          .store = [&field, highest,
                    unit](std::string_view typed) { field = parse_quantiles(typed, highest, unit); },
          .keeps_list_syntax = true};
}

double SizeDistribution::expected() const {
  if (table.empty()) return mean;
  double sum = 0;
  for (size_t row = 1; row < table.size(); ++row)
    sum += (table[row].first - table[row - 1].first) * (table[row].second + table[row - 1].second) / 2;
  return sum / kAllPercent;
}

uint64_t SizeDistribution::draw(uint64_t seed, uint64_t most) const {
  Random random(seed);
  const double value = table.empty() ? lognormal_value(mean, stdev, random)
                                     : value_at(table, kAllPercent * unit_fraction(random()));
  return static_cast<uint64_t>(std::clamp(std::round(value), 1.0, static_cast<double>(most)));
}

uint64_t SizeDistribution::draw_evenly(uint64_t index, uint64_t most) const {
  // From the middle, steps of the golden ratio around a circle always land in one of its widest gaps.
  constexpr uint64_t kGoldenStep = 0x9e3779b97f4a7c15U;
  constexpr uint64_t kMiddle = uint64_t{1} << 63U;
  const double value = value_at(table, kAllPercent * unit_fraction(kMiddle + (index * kGoldenStep)));
  return static_cast<uint64_t>(std::clamp(std::round(value), 1.0, static_cast<double>(most)));
}

}  // namespace feedbench

#include "stats/figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace feedbench {
namespace {

std::string with_unit(const std::string& number, const std::string& unit) {
  return unit == "%" || unit.empty() ? number + unit : number + " " + unit;
}

}  // namespace

const Figure* find_figure(const Figures& figures, std::string_view key) {
  const auto found = std::ranges::find(figures, key, &Figure::key);
  return found == figures.end() ? nullptr : &*found;
}

std::optional<double> value_of(const Figures& figures, std::string_view key) {
  const Figure* figure = find_figure(figures, key);
  return figure == nullptr ? std::nullopt : std::optional(figure->value);
}

void set_figure(Figures& figures, Figure figure) {
  const auto found = std::ranges::find(figures, figure.key, &Figure::key);
  if (found == figures.end()) {
    figures.push_back(std::move(figure));
  } else {
    *found = std::move(figure);
  }
}

bool is_nearly(double stored, double computed) {
  constexpr double kRounding = 1e-9;
  return std::abs(stored - computed) <= kRounding * std::abs(computed);
}

double Goal::margin(double value) const {
  return direction == Direction::kAtLeast ? value - threshold : threshold - value;
}

std::string Goal::standing(bool met, const Figures& figures, const std::string& target) const {
  if (met) return "meets " + target;
  const std::optional<double> value = value_of(figures, figure);
  const bool is_reached = threshold > 0 && value && margin(*value) >= 0;
  return is_reached ? fmt::format("reaches {} in a run that cannot pass", target) : "misses " + target;
}

std::string Goal::show(double value) const {
  if (unit == "%") return fmt::format("{:.2f}%", value);
  // Three significant digits would give a large value an exponent.
  constexpr double kSmallestShownWhole = 100;
  if (std::abs(value) < kSmallestShownWhole) return with_unit(fmt::format("{:.3g}", value), unit);
  return with_unit(fmt::format("{:.0f}", value), unit);
}

std::string Goal::show_threshold() const { return with_unit(fmt::format("{:g}", threshold), unit); }

}  // namespace feedbench

#include "findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "results/json_input.hpp"

namespace feedbench {

bool Findings::has_member(const std::string& path) const {
  return summary_.contains(Json::json_pointer("/" + path));
}

void Findings::expect(const std::string& what, double found, double computed, double tolerance) {
  // AU is computed from steps that are stored in whole nanoseconds. Any other number differs only by the
  // rounding of floating-point arithmetic.
  constexpr double kAuRoundingPoints = 1e-3;
  constexpr double kRelativeRounding = 1e-9;
  const double rounding =
      contains(what, "_au_") ? kAuRoundingPoints : kRelativeRounding * (1 + std::abs(computed));
  // This is false if either number is NaN.
  const bool agrees = std::abs(found - computed) <= std::max(tolerance, rounding);
  if (!agrees) add(fmt::format("{} is {}, but the records give {}", what, found, computed));
}

void Findings::expect(const std::string& path, double computed) {
  expect(path, member_number(summary_, path, NAN), computed);
}

void Findings::expect_text(const std::string& path, const std::string& computed) {
  const std::string found = member_text(summary_, path);
  if (found != computed) add(fmt::format("{} is `{}`, but the records give `{}`", path, found, computed));
}

void Findings::expect_list(const std::string& what, const Json& found, const Numbers& computed) {
  const Numbers values = found.get<Numbers>();
  expect("the length of " + what, static_cast<double>(values.size()), static_cast<double>(computed.size()));
  for (size_t i = 0; i < std::min(values.size(), computed.size()); ++i)
    expect(fmt::format("item {} of {}", i + 1, what), values[i], computed[i]);
}

}  // namespace feedbench

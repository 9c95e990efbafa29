#pragma once

#include <string>

#include "base/random.hpp"
#include "config/keys.hpp"

namespace feedbench {

/// A time in seconds that is fixed, or drawn from a distribution.
struct TimeModel {
  std::string type;  ///< normal, uniform, gamma, exponential or poisson
  double mean = 0;
  double stdev = 0;
  double min = 0;
  double max = 0;
  double shape = 0;
  double scale = 0;
  double lam = 0;

  /// Its keys: `name` for a fixed time, and `name.type`, `name.stdev` and so on for a distribution.
  Keys keys(const std::string& name, const std::string& help);
  /// Throws a usage error, about the key `name`, unless the parameters fit the type.
  void check(std::string_view name) const;

  /// Never negative.
  double draw(Random& random) const;
  /// The mean of the draws.
  [[nodiscard]] double expected() const;
};

}  // namespace feedbench

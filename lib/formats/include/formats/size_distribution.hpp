#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "config/keys.hpp"
#include "config/parse.hpp"

namespace feedbench {

/// Rising percents from 0 to 100, each with the value that so many percent of the draws stay below.
using Quantiles = std::vector<std::pair<double, double>>;

/// The type of a key that takes such a table, as in [0:1KiB, 50:100KiB, 100:4MiB]. Values lie from 1 to
/// `highest`.
ValueType quantiles(Quantiles& field, double highest, Unit unit);
/// A table as that key takes it.
std::string text_of_quantiles(const Quantiles& table);

/// Whole numbers that are drawn from a table of quantiles, or else from a lognormal distribution.
struct SizeDistribution {
  double mean = 0;   ///< Of the lognormal distribution's values, and not of their logarithms.
  double stdev = 0;  ///< Likewise.
  Quantiles table;   ///< Values are spread evenly between two of its rows.
  /// Only with a table: what is drawn once for each file comes from `draw_evenly`.
  bool is_even = false;

  /// False for the default, from which nothing may be drawn.
  [[nodiscard]] bool is_set() const { return stdev > 0 || !table.empty(); }
  /// The mean of the draws.
  [[nodiscard]] double expected() const;
  /// A number from 1 to `most` that depends only on the seed.
  [[nodiscard]] uint64_t draw(uint64_t seed, uint64_t most) const;
  /// Only with a table: a number from 1 to `most`. Those of any few indices in a row cover the table evenly.
  [[nodiscard]] uint64_t draw_evenly(uint64_t index, uint64_t most) const;

  bool operator==(const SizeDistribution&) const = default;
  void serialize(auto& archive) { archive(mean, stdev, table, is_even); }
};

}  // namespace feedbench

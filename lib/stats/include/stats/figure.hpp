#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedbench {

/// One number of a result.
struct Figure {
  enum class Origin : uint8_t {
    kMeasured,  ///< Counted or timed during the run.
    kDerived,   ///< Rests on a setting as well, such as a rate of samples times their stated size.
  };

  std::string key;  ///< Scripts rely on it, so it never changes.
  std::string unit;
  double value = 0;
  Origin origin = Origin::kMeasured;
  /// A figure with a label is a headline: reports and comparisons show it, with so many decimals.
  std::string label;
  uint64_t decimals = 1;
  /// Above 0 when the value is the mean of so many measurements, which several runs then pool. Otherwise each
  /// run counts once, and has a spread.
  uint64_t measurements = 0;
};
using Figures = std::vector<Figure>;

/// Null when there is none with that key.
const Figure* find_figure(const Figures& figures, std::string_view key);
/// Nothing when there is none with that key.
std::optional<double> value_of(const Figures& figures, std::string_view key);
/// Replaces the figure with the same key, or else adds it at the end.
void set_figure(Figures& figures, Figure figure);

/// What find-max raises: a whole number.
struct Load {
  std::string noun = "rank";  ///< For one of it.
  /// The workload key that sets it, for one rank on each host. When empty, the load is the number of ranks.
  std::string key;
};

/// What a run must reach to pass.
struct Goal {
  enum class Direction : uint8_t { kAtLeast, kAtMost };

  std::string figure;  ///< A key.
  std::string label;   ///< In sentences: "AU".
  std::string unit;
  double threshold = 0;
  Direction direction = Direction::kAtLeast;
  Load load;

  /// How far a value lies on the passing side of the threshold. Negative when it fails.
  [[nodiscard]] double margin(double value) const;
  /// "meets TARGET", "misses TARGET" or, of figures that reach it though it is not `met`, words that say so.
  [[nodiscard]] std::string standing(bool met, const Figures& figures, const std::string& target) const;
  /// A value of its figure with the unit, rounded: "92.51%" or "0.0213 s".
  [[nodiscard]] std::string show(double value) const;
  /// The threshold with its unit, in full.
  [[nodiscard]] std::string show_threshold() const;
};

}  // namespace feedbench

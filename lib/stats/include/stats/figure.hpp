#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedbench {

/// One number of a result.
struct Figure {
  /// Whether the number rests on measurements alone.
  enum class Origin : uint8_t {
    kMeasured,  ///< Counted or timed during the run.
    kDerived,   ///< Rests on a setting as well, such as a rate of samples times their stated size.
  };

  std::string key;   ///< The figure's name in JSON. Scripts rely on it, so it never changes.
  std::string unit;  ///< As it is printed, such as "%" or "s". Empty for a plain count.
  double value = 0;
  Origin origin = Origin::kMeasured;
  /// The figure's name for people. Only a figure with a label is a headline in reports and comparisons.
  std::string label;
  uint64_t decimals = 1;  ///< The digits after the point with which a headline is shown.
  /// If the value is a mean, the number of measurements behind it, by which several runs are then weighted.
  /// If it is 0, each run counts once, and the runs have a spread.
  uint64_t measurements = 0;
};
using Figures = std::vector<Figure>;

/// The figure with that key, or null. The pointer is valid until `figures` changes.
const Figure* find_figure(const Figures& figures, std::string_view key);
/// The value of the figure with that key, or nothing if there is no such figure.
std::optional<double> value_of(const Figures& figures, std::string_view key);
/// Replaces the figure that has the same key, or else adds `figure` at the end.
void set_figure(Figures& figures, Figure figure);

/// For an audit: whether a stored number is the computed one, but for rounding. False if either is NaN.
bool is_nearly(double stored, double computed);

/// The whole number that find-max raises until a run misses its goal.
struct Load {
  std::string noun = "rank";  ///< What the number counts, in the singular.
  /// The workload key that sets the load, with one rank on each host. If it is empty, the load is the number
  /// of ranks.
  std::string key;
};

/// What a run must reach to pass: a threshold on one figure.
struct Goal {
  /// The side of the threshold on which a value passes. The threshold itself passes.
  enum class Direction : uint8_t { kAtLeast, kAtMost };

  std::string figure;  ///< The key of the figure that is judged.
  std::string label;   ///< The figure's name in sentences, such as "AU".
  std::string unit;    ///< Of the figure and the threshold.
  double threshold = 0;
  Direction direction = Direction::kAtLeast;
  Load load;

  /// How far `value` lies on the passing side of the threshold, in `unit`. It is negative if the value fails.
  [[nodiscard]] double margin(double value) const;
  /// Words for a run's outcome, where `target` describes this goal: "meets TARGET" if the run has `met` the
  /// goal, "reaches TARGET in a run that cannot pass" if only its figure has, and otherwise "misses TARGET".
  [[nodiscard]] std::string standing(bool met, const Figures& figures, const std::string& target) const;
  /// A value of the goal's figure, rounded and with its unit: "92.51%" or "0.0213 s".
  [[nodiscard]] std::string show(double value) const;
  /// The threshold with its unit, to six significant digits and without trailing zeros: "90%".
  [[nodiscard]] std::string show_threshold() const;
};

}  // namespace feedbench

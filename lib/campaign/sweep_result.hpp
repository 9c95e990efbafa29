#pragma once

// What the runs of a sweep say, and the forms in which it is shown. All of it is pure.

#include "campaign/sweep.hpp"
#include "report/ratio.hpp"

namespace feedbench {

/// A point whose rate is within this share of the best is as good as that, however closely its runs agree.
constexpr double kLeastSweepSpread = 0.03;
/// One that is further below the best than this is never as good, however much its runs vary.
constexpr double kMostSweepSpread = 0.1;

/// The runs of one combination of settings.
struct PointResult {
  Strings values;  ///< As in `SweepPoint`.
  /// For each axis, the value as a number. Nothing for one that is none.
  std::vector<std::optional<double>> numbers;
  Strings folders;                 ///< The names of its runs' folders.
  std::vector<Summary> summaries;  ///< At least one.

  /// A figure's value in each run that has it.
  [[nodiscard]] std::vector<double> values_of(const std::string& figure) const;
  /// Whether there is a goal, and a run has missed it.
  [[nodiscard]] bool has_missed_goal() const;
  /// The product of its numbers, which for accelerators and read threads is the threads of the whole job.
  [[nodiscard]] double cost() const;
};

/// What the closed division of MLPerf Storage says of the recommended values.
struct ClosedRuling {
  std::string edition;
  std::optional<bool> allows;  ///< Nothing for a workload that is not in the rules.
  std::string sentence;
};

/// A finished sweep.
struct SweepResult {
  std::string workload;
  Labels labels;
  Strings axes;
  bool is_flat_out = false;
  std::vector<PointResult> points;

  // `judge_sweep` fills these.
  Figures columns;            ///< The figures to show. The first is the rate by which points are ranked.
  std::vector<Ratio> ratios;  ///< Of each point's rate to the best one's.
  size_t best = 0;            ///< The index of the point with the highest rate, of those that met any goal.
  size_t recommended = 0;     ///< The index of the cheapest point that is as good as that.
  Strings warnings;

  ClosedRuling closed;

  /// Such as "accelerators=4 reader.read_threads=8".
  [[nodiscard]] std::string name_of_point(size_t index) const;
  /// The share of the best rate by which a point may fall short of it.
  [[nodiscard]] double tolerance_of(size_t index) const;
  /// Whether a point is within that, and has met any goal that the best has met.
  [[nodiscard]] bool is_as_good_as_best(size_t index) const;
};

/// "NAME=VALUE" for each axis, with blanks between them.
std::string name_of_values(const Strings& axes, const Strings& values);

/// Ranks the points, and fills the members that follow from that. Throws if the runs have no rate.
void judge_sweep(SweepResult& sweep);

/// The table and the conclusion, for a terminal.
std::string sweep_text(const SweepResult& sweep);
/// The text of sweep.json, which docs/sweep.md describes.
std::string sweep_json(const SweepResult& sweep);
/// The text of sweep.csv, with a row for each point.
std::string sweep_csv(const SweepResult& sweep);
/// The text of sweep.html.
std::string sweep_page(const SweepResult& sweep);

}  // namespace feedbench

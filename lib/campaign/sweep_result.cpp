#include "sweep_result.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/ceiling.hpp"

namespace feedbench {
namespace {

Figures columns_of(const Summary& summary, bool is_flat_out) {
  const Figure* rate = find_figure(summary.figures, summary.rate_figure);
  if (rate == nullptr) throw failure("the runs have no rate by which to rank the settings");
  Figures columns{*rate};
  for (const Figure& figure : summary.figures) {
    const bool is_of_ceiling = figure.key == kCeilingAcceleratorsFigure || figure.key == kIdleLatencyFigure;
    const bool is_headline = !figure.label.empty() && figure.origin == Figure::Origin::kMeasured;
    if (figure.key != rate->key && (is_flat_out ? is_of_ceiling : is_headline)) columns.push_back(figure);
  }
  return columns;
}

bool has_every_point_missed_goal(const SweepResult& sweep) {
  return std::ranges::all_of(sweep.points, &PointResult::has_missed_goal);
}

/// That a setting has not filled the storage is what a sweep is meant to find, and no warning.
void add_warnings_of_runs(SweepResult& sweep, size_t index) {
  for (const std::string& warning : sweep.points[index].summaries.back().warnings) {
    if (warning.starts_with(kUnfilledStorageWarning)) continue;
    const auto is_same = [&](const std::string& known) { return known.ends_with(warning); };
    if (std::ranges::none_of(sweep.warnings, is_same))
      sweep.warnings.push_back(fmt::format("{}: {}", sweep.name_of_point(index), warning));
  }
}

void add_sweep_warnings(SweepResult& sweep) {
  if (has_every_point_missed_goal(sweep)) sweep.warnings.emplace_back("no setting has met the target");
  const std::optional<double> spread = sweep.ratios[sweep.recommended].spread;
  if (!spread) {
    sweep.warnings.push_back(
        fmt::format("one run of each setting shows no spread, so {:g}% is assumed", 100 * kLeastSweepSpread));
  } else if (*spread > kMostSweepSpread) {
    sweep.warnings.push_back(
        fmt::format("the runs have a spread of {:.0f}%, so the ranking is uncertain; give more --runs or, "
                    "where the workload takes one, a longer --duration",
                    100 * *spread));
  }
  add_warnings_of_runs(sweep, sweep.recommended);
  add_warnings_of_runs(sweep, sweep.best);
}

}  // namespace

std::vector<double> PointResult::values_of(const std::string& figure) const {
  std::vector<double> found;
  for (const Summary& summary : summaries) {
    if (const auto value = value_of(summary.figures, figure)) found.push_back(*value);
  }
  return found;
}

bool PointResult::has_missed_goal() const {
  return std::ranges::any_of(summaries, [](const Summary& run) { return run.goal && !run.met_goal; });
}

double PointResult::cost() const {
  // A value of 0, as for no read thread, must not hide the other axes.
  constexpr double kCostOfZero = 1e-9;
  double product = 1;
  for (const std::optional<double>& number : numbers) product *= std::max(number.value_or(1), kCostOfZero);
  return product;
}

std::string name_of_values(const Strings& axes, const Strings& values) {
  Strings pairs;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    pairs.push_back(fmt::format("{}={}", axes[axis], values[axis]));
  return join(pairs, " ");
}

std::string SweepResult::name_of_point(size_t index) const {
  return name_of_values(axes, points[index].values);
}

double SweepResult::tolerance_of(size_t index) const {
  return std::min(ratios[index].spread.value_or(kLeastSweepSpread), kMostSweepSpread);
}

bool SweepResult::is_as_good_as_best(size_t index) const {
  if (points[index].has_missed_goal() && !points[best].has_missed_goal()) return false;
  return ratios[index].value >= 1 - tolerance_of(index);
}

void judge_sweep(SweepResult& sweep) {
  sweep.columns = columns_of(sweep.points.front().summaries.front(), sweep.is_flat_out);
  const std::string& rate = sweep.columns.front().key;
  const auto best = std::ranges::max_element(sweep.points, {}, [&](const PointResult& point) {
    return std::pair(!point.has_missed_goal(), spread_of(point.values_of(rate)).mean);
  });
  sweep.best = static_cast<size_t>(best - sweep.points.begin());
  for (const PointResult& point : sweep.points) {
    sweep.ratios.push_back(
        ratio_of(point.values_of(rate), best->values_of(rate), kLeastSweepSpread).value_or(Ratio()));
  }

  sweep.recommended = sweep.best;
  // Backwards, so that of equally cheap points the one that was listed first is left.
  for (size_t index = sweep.points.size(); index-- > 0;) {
    const bool costs_no_more = sweep.points[index].cost() <= sweep.points[sweep.recommended].cost();
    if (costs_no_more && sweep.is_as_good_as_best(index)) sweep.recommended = index;
  }
  add_sweep_warnings(sweep);
}

}  // namespace feedbench

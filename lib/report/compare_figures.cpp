// Sets the figures of compared systems against those of the first.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "comparison.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

/// The key of the rate by which all systems are compared. If any system has only a derived rate of training,
/// as DLIO's results do, all are compared by their derived rates.
std::string shared_rate_key(const std::vector<Result>& systems) {
  const std::string& first = systems.front().first().summary.rate_figure;
  const bool any_is_derived = std::ranges::any_of(
      systems, [](const Result& result) { return result.first().summary.rate_figure == kDerivedRateFigure; });
  const bool first_trains = find_figure(systems.front().figures, kDerivedRateFigure) != nullptr;
  return any_is_derived && first_trains ? kDerivedRateFigure : first;
}

/// The first system, and the rate by which the others are compared with it.
struct Baseline {
  explicit Baseline(const std::vector<Result>& systems)
      : first(systems.front()), key(shared_rate_key(systems)) {}

  /// The result's figure for that rate. Null if it has none, or if the rate is the general read rate and the
  /// result is of another kind, for which that rate means something else.
  [[nodiscard]] const Figure* rate_of(const Result& result) const {
    const bool same_kind = result.first().summary.kind == first.first().summary.kind;
    if (!same_kind && key == kReadRateFigure) return nullptr;
    return find_figure(result.figures, key);
  }

  const Result& first;
  std::string key;
};

/// A system's rate divided by the first system's. Empty if the two cannot be compared.
std::string ratio_to_first(const Result& result, const Baseline& baseline) {
  const Result& first = baseline.first;
  const Figure* own = baseline.rate_of(result);
  const Figure* other = baseline.rate_of(first);
  if (own == nullptr || other == nullptr || other->value == 0) return {};
  if (&result == &first) return "1";
  std::string ratio = fmt::format("{:.3f}", own->value / other->value);
  if (!result.deviations.contains(own->key) || !first.deviations.contains(own->key))
    return ratio + ", spread unknown";
  // A difference within two standard deviations of the difference may be chance.
  const double spread = 2 * std::hypot(result.deviations.at(own->key), first.deviations.at(own->key));
  return std::abs(own->value - other->value) <= spread ? ratio + ", within the spread" : ratio;
}

std::string bottlenecks_of(const Result& result) {
  std::set<std::string> seen;
  for (const StoredRun& run : result.runs) {
    if (!run.summary.verdict.finding.empty()) seen.insert(run.summary.verdict.bottleneck);
  }
  return join_distinct(seen);
}

/// One system's cell in a table, and the label of the row in which it belongs.
struct LabelledCell {
  std::string label;
  std::string text;
};

std::vector<LabelledCell> cells_of(const Result& result, const Baseline& baseline) {
  const Figure* rate = baseline.rate_of(baseline.first);
  const bool is_derived = rate != nullptr && rate->origin == Figure::Origin::kDerived;
  std::vector<LabelledCell> cells{{"Result", result.title()}, {"Runs", result.describe_runs()}};
  for (const Headline& figure : result.headline()) cells.push_back({figure.label, figure.text});
  cells.push_back(
      {is_derived ? "Against the first, derived" : "Against the first", ratio_to_first(result, baseline)});
  cells.push_back({"Bottleneck", bottlenecks_of(result)});
  if (result.rules.claimed) cells.push_back({"Rules", result.describe_rules()});
  return cells;
}

/// The row that begins with `label`, which is added with empty cells if it is new.
Strings& row_labelled(std::vector<Strings>& rows, const std::string& label) {
  for (Strings& row : rows) {
    if (row.front() == label) return row;
  }
  Strings row(rows.front().size());
  row.front() = label;
  rows.push_back(std::move(row));
  return rows.back();
}

}  // namespace

std::vector<Strings> figure_rows(const Strings& names, const std::vector<Result>& systems) {
  const Baseline baseline(systems);
  Strings heading{""};
  heading.insert(heading.end(), names.begin(), names.end());
  std::vector<Strings> rows{heading};
  for (size_t i = 0; i < systems.size(); ++i) {
    const size_t column = i + 1;
    for (const LabelledCell& cell : cells_of(systems[i], baseline)) {
      Strings& row = row_labelled(rows, cell.label);
      row[column] = cell.text;
    }
  }
  return rows;
}

std::string note_on_compute_bound_systems(const std::vector<Result>& systems) {
  const auto met_au_target = [](const Result& result) {
    return result.met_goal() && find_figure(result.figures, kAuFigure) != nullptr &&
           result.first().summary.goal;
  };
  if (std::ranges::count_if(systems, met_au_target) < 2) return {};
  return "Systems that meet the AU target read only as fast as their accelerators ask, so the ratio between "
         "them does not show which storage is faster. `feedbench find-max` does.";
}

std::string rate_bars_html(const Strings& names, const std::vector<Result>& systems) {
  const Baseline baseline(systems);
  const Figure* first = baseline.rate_of(systems.front());
  if (first == nullptr) return {};
  double highest = 0;
  for (const Result& result : systems) {
    if (const Figure* rate = baseline.rate_of(result)) highest = std::max(highest, rate->value);
  }
  std::vector<Strings> rows{{"System", html::escape(label_of(*first))}};
  for (size_t i = 0; i < systems.size(); ++i) {
    const Figure* rate = baseline.rate_of(systems[i]);
    std::string bar;
    if (rate != nullptr)
      bar = html::bar(fmt::format("{:.{}f}", rate->value, first->decimals), rate->value / highest);
    rows.push_back({html::escape(names[i]), bar});
  }
  return html::table(rows);
}

}  // namespace feedbench

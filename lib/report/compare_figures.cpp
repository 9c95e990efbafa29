// Sets the figures of compared systems against those of the first.

#include <fmt/format.h>

#include <algorithm>

#include "comparison.hpp"
#include "contrast.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

/// The key of the figure by which all systems are ranked: the ceiling or the goodput if the first ran for
/// that, and otherwise a rate.
std::string ranking_key(const std::vector<Result>& systems) {
  RunPointers runs;
  for (const Result& result : systems) runs.push_back(&result.first());
  if (runs.front()->is_flat_out()) return kCeilingRateFigure;
  return runs.front()->has_goodput_goal() ? kGoodputFigure : shared_rate_key(runs);
}

/// The first system, and the rate by which the others are compared with it.
struct Baseline {
  explicit Baseline(const std::vector<Result>& systems) : first(systems.front()), key(ranking_key(systems)) {}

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
std::string against_the_first(const Result& result, const Baseline& baseline) {
  if (baseline.rate_of(result) == nullptr) return {};
  const Measures own_measures = measures_of(pointers_to(result.runs), baseline.key);
  const Measures first_measures = measures_of(pointers_to(baseline.first.runs), baseline.key);
  const Measure* own = find_measure(own_measures, baseline.key);
  const Measure* first = find_measure(first_measures, baseline.key);
  if (own == nullptr || first == nullptr) return {};
  const auto ratio = ratio_to_first(*own, *first);
  if (!ratio) return {};
  if (&result == &baseline.first) return "1";
  const std::string text = fmt::format("{:.3f}", ratio->value);
  if (!ratio->spread) return text + ", spread unknown";
  return ratio->is_beyond_spread() ? text : text + ", within the spread";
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
      {is_derived ? "Against the first, derived" : "Against the first", against_the_first(result, baseline)});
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
           result.first().summary.goal && !result.first().is_from_search();
  };
  if (std::ranges::count_if(systems, met_au_target) < 2) return {};
  return "Systems that meet the AU target read only as fast as their accelerators ask, so the ratio between "
         "them does not show which storage is faster. `feedbench run --flat-out` and `feedbench find-max` "
         "do.";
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

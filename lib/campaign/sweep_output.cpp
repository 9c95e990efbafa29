// A finished sweep as text, JSON, CSV and a page.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/version.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "sweep_result.hpp"

namespace feedbench {
namespace {

constexpr int kSweepFormatVersion = 1;

std::string mean_with_deviation(const PointResult& point, const Figure& column) {
  const std::vector<double> values = point.values_of(column.key);
  if (values.empty()) return {};
  const Spread spread = spread_of(values);
  std::string text = fmt::format("{:.{}f}", spread.mean, column.decimals);
  if (values.size() > 1) text += fmt::format(" ± {:.{}f}", spread.stdev, column.decimals);
  return text;
}

std::string standing_of(const SweepResult& sweep, size_t index) {
  Strings words;
  if (index == sweep.recommended) words.emplace_back("recommended");
  if (index == sweep.best) words.emplace_back("best");
  if (words.empty() && sweep.is_as_good_as_best(index)) words.emplace_back("within the spread");
  if (sweep.points[index].has_missed_goal()) words.emplace_back("misses the target");
  return join(words, ", ");
}

std::vector<Strings> rows_of_points(const SweepResult& sweep) {
  Strings heading = sweep.axes;
  for (const Figure& column : sweep.columns)
    heading.push_back(column.label.empty() ? column.unit : column.label);
  heading.insert(heading.end(), {"Of the best", ""});
  std::vector<Strings> rows{heading};
  for (size_t index = 0; index < sweep.points.size(); ++index) {
    Strings row = sweep.points[index].values;
    for (const Figure& column : sweep.columns)
      row.push_back(mean_with_deviation(sweep.points[index], column));
    row.push_back(fmt::format("{:.1f}%", 100 * sweep.ratios[index].value));
    row.push_back(standing_of(sweep, index));
    rows.push_back(std::move(row));
  }
  return rows;
}

/// Whether all other points are cheaper and worse, so that a costlier one might be better still.
bool is_still_rising(const SweepResult& sweep) {
  const double cost = sweep.points[sweep.recommended].cost();
  const auto is_cheaper = [&](const PointResult& point) { return point.cost() < cost; };
  return std::ranges::count_if(sweep.points, is_cheaper) + 1 == std::ssize(sweep.points);
}

Strings conclusion_of(const SweepResult& sweep) {
  const Figure& rate = sweep.columns.front();
  const double mean = spread_of(sweep.points[sweep.recommended].values_of(rate.key)).mean;
  std::string reason = "No cheaper setting is within its spread";
  if (sweep.recommended != sweep.best) {
    reason = fmt::format("It is the cheapest within the spread ({:.1f}%) of the best, {}",
                         100 * sweep.tolerance_of(sweep.recommended), sweep.name_of_point(sweep.best));
  }
  Strings lines{fmt::format("Recommended: {}, with {:.{}f} {}. {}.", sweep.name_of_point(sweep.recommended),
                            mean, rate.decimals, rate.unit, reason)};
  if (is_still_rising(sweep))
    lines.emplace_back("It is also the highest that was tried, so a higher one may be better still.");
  lines.push_back(sweep.closed.sentence);
  return lines;
}

std::string title_of_sweep(const SweepResult& sweep) {
  const std::string labels = sweep.labels.empty() ? "" : "; " + describe_labels(sweep.labels);
  return fmt::format("{}{}, {} of each setting{}", sweep.workload, sweep.is_flat_out ? " flat out" : "",
                     counted(sweep.points.front().summaries.size(), "run"), labels);
}

/// The axis with the most values, among those whose values are all numbers.
std::optional<size_t> axis_to_draw(const SweepResult& sweep) {
  std::optional<size_t> chosen;
  size_t most_values = 0;
  for (size_t axis = 0; axis < sweep.axes.size(); ++axis) {
    std::set<std::optional<double>> numbers;
    for (const PointResult& point : sweep.points) numbers.insert(point.numbers[axis]);
    if (numbers.contains(std::nullopt) || numbers.size() <= most_values) continue;
    chosen = axis;
    most_values = numbers.size();
  }
  return chosen;
}

/// Draws a figure along one axis, with a line for each combination of the others.
std::string curve_of(const SweepResult& sweep, const std::string& figure, html::Chart chart) {
  const std::optional<size_t> axis = axis_to_draw(sweep);
  if (!axis) return {};
  chart.x_label = sweep.axes[*axis];
  const auto without_axis = [&](Strings texts) {
    texts.erase(texts.begin() + static_cast<std::ptrdiff_t>(*axis));
    return texts;
  };
  for (const PointResult& point : sweep.points) {
    const std::string label = name_of_values(without_axis(sweep.axes), without_axis(point.values));
    auto line = std::ranges::find(chart.lines, label, &html::Line::label);
    if (line == chart.lines.end()) line = chart.lines.insert(line, {.label = label});
    line->points.push_back(
        {.x = point.numbers[*axis].value_or(0), .y = spread_of(point.values_of(figure)).mean});
  }
  for (html::Line& line : chart.lines) std::ranges::sort(line.points);
  return html::svg(chart);
}

/// Empty unless the runs have a target on a latency.
std::string latency_curve_of(const SweepResult& sweep) {
  const Goal goal = sweep.points.front().summaries.front().goal.value_or(Goal());
  if (goal.unit != "s") return {};
  return curve_of(sweep, goal.figure, {.y_label = goal.label + ", s", .target = goal.threshold});
}

std::string rate_bars_of(const SweepResult& sweep) {
  const Figure& rate = sweep.columns.front();
  std::vector<Strings> rows{{"Setting", html::escape(rate.label)}};
  for (size_t index = 0; index < sweep.points.size(); ++index) {
    rows.push_back({html::escape(sweep.name_of_point(index)),
                    html::bar(mean_with_deviation(sweep.points[index], rate), sweep.ratios[index].value)});
  }
  return html::table(rows);
}

Json settings_object(const SweepResult& sweep, size_t index) {
  Json settings = Json::object();
  for (size_t axis = 0; axis < sweep.axes.size(); ++axis)
    settings[sweep.axes[axis]] = sweep.points[index].values[axis];
  return settings;
}

Json point_object(const SweepResult& sweep, size_t index) {
  const PointResult& point = sweep.points[index];
  Json json{{"settings", settings_object(sweep, index)},
            {"folders", point.folders},
            {"figures", Json::object()},
            {"ratio_to_best", sweep.ratios[index].value},
            {"spread", or_unknown(sweep.ratios[index].spread)},
            {"within_spread", sweep.is_as_good_as_best(index)},
            {"missed_target", point.has_missed_goal()}};
  for (const Figure& column : sweep.columns) {
    const std::vector<double> values = point.values_of(column.key);
    if (values.empty()) continue;
    const Spread spread = spread_of(values);
    json["figures"][column.key] = {
        {"value", spread.mean}, {"stdev", spread.stdev}, {"unit", column.unit}, {"runs", values}};
  }
  return json;
}

}  // namespace

std::string sweep_text(const SweepResult& sweep) {
  return printable(fmt::format("{}\n{}{}\n", title_of_sweep(sweep), format_table(rows_of_points(sweep)),
                               join(conclusion_of(sweep), "\n")));
}

std::string sweep_json(const SweepResult& sweep) {
  Json json{{"format_version", kSweepFormatVersion},
            {"feedbench", {{"version", version()}}},
            {"workload", sweep.workload},
            {"labels", sweep.labels},
            {"flat_out", sweep.is_flat_out},
            {"rate_figure", sweep.columns.front().key},
            {"best", settings_object(sweep, sweep.best)},
            {"recommended", settings_object(sweep, sweep.recommended)},
            {"edition", sweep.closed.edition},
            {"closed_division_allows", or_unknown(sweep.closed.allows)},
            {"conclusion", conclusion_of(sweep)},
            {"warnings", sweep.warnings},
            {"points", Json::array()}};
  for (size_t index = 0; index < sweep.points.size(); ++index)
    json["points"].push_back(point_object(sweep, index));
  return text_of(json);
}

std::string sweep_csv(const SweepResult& sweep) {
  Strings heading;
  for (const std::string& axis : sweep.axes) heading.push_back(csv_text(axis));
  for (const Figure& column : sweep.columns)
    heading.insert(heading.end(), {csv_text(column.key), csv_text(column.key + "_stdev")});
  std::string out = join(heading, ",") + ",runs,ratio_to_best,within_spread,recommended,labels\r\n";
  for (size_t index = 0; index < sweep.points.size(); ++index) {
    const PointResult& point = sweep.points[index];
    Strings cells;
    for (size_t axis = 0; axis < sweep.axes.size(); ++axis) {
      const std::optional<double>& number = point.numbers[axis];
      cells.push_back(number ? fmt::format("{}", *number) : csv_text(point.values[axis]));
    }
    for (const Figure& column : sweep.columns) {
      const std::vector<double> values = point.values_of(column.key);
      const Spread spread = spread_of(values);
      cells.push_back(values.empty() ? "," : fmt::format("{},{}", spread.mean, spread.stdev));
    }
    out += fmt::format("{},{},{},{},{},{}\r\n", join(cells, ","), point.summaries.size(),
                       sweep.ratios[index].value, sweep.is_as_good_as_best(index), index == sweep.recommended,
                       csv_text(describe_labels(sweep.labels)));
  }
  return out;
}

std::string sweep_page(const SweepResult& sweep) {
  std::string body = html::element("h2", title_of_sweep(sweep));
  body += html::answer(html::paragraphs(conclusion_of(sweep))) + html::warnings(sweep.warnings);
  body += "<div class=\"grid\">";
  const Figure& rate = sweep.columns.front();
  body += html::card("The curve", curve_of(sweep, rate.key, {.y_label = rate.label}));
  body += html::card("The latency", latency_curve_of(sweep));
  body += html::card("Each setting", rate_bars_of(sweep));
  body += html::card("Figures, ± the deviation between runs", html::text_table(rows_of_points(sweep)),
                     html::CardWidth::kWholeRow);
  return html::page("Storage benchmark sweep", body + "</div>");
}

}  // namespace feedbench

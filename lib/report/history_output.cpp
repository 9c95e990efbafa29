// A tree's history as text, as a section of the page, as JSON and as CSV.

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "history.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

std::string trend_heading(const Trend& trend) {
  return fmt::format("History of {}: {} from {} to {}", trend.title, counted(trend.nights.size(), "point"),
                     trend.nights.front().date(), trend.nights.back().date());
}

std::string describe_step(const TrendStep& step) {
  const LevelStep& level = step.level;
  return fmt::format("{} {} from {} to {} (ratio {:.3f})", step.figure.label,
                     level.ratio.value < 1 ? "fell" : "rose", step.figure.show(level.before),
                     step.figure.show(level.after), level.ratio.value);
}

/// The steps of one night in words. Empty if it has none.
std::string describe_steps_at(const Trend& trend, size_t night) {
  Strings figures;
  Strings changes;
  for (const TrendStep& step : trend.steps) {
    if (step.level.night != night) continue;
    figures.push_back(describe_step(step));
    changes = step.changes;
  }
  if (figures.empty()) return {};
  const std::string cause = changes.empty() ? "No label and no fact of the system changed there."
                                            : fmt::format("Changed there: {}.", listed(changes, "and"));
  return fmt::format("{}. {}", join(figures, "; "), cause);
}

/// A line for each night that has a step, or one that says that none has.
Strings step_lines(const Trend& trend) {
  if (trend.steps.empty()) return {"No step stands out from the noise."};
  Strings lines;
  for (size_t night = 0; night < trend.nights.size(); ++night) {
    const std::string steps = describe_steps_at(trend, night);
    if (!steps.empty()) lines.push_back(fmt::format("Step on {}: {}", trend.nights[night].date(), steps));
  }
  return lines;
}

/// A table of the nights from position `from` on, with the leading figures.
std::vector<Strings> night_rows(const Trend& trend, size_t from) {
  constexpr size_t kMostColumns = 3;
  const auto columns = std::span(trend.figures).first(std::min(trend.figures.size(), kMostColumns));
  std::vector<Strings> rows{{"Date"}};
  for (const Measure& column : columns) rows.front().push_back(column.label);
  rows.front().insert(rows.front().end(), {"Step", "Labels"});
  for (size_t position = from; position < trend.nights.size(); ++position) {
    const Night& night = trend.nights[position];
    Strings row{night.date()};
    for (const Measure& column : columns) {
      const Measure* measure = find_measure(night.measures, column.key);
      row.push_back(measure == nullptr ? "" : measure->show(measure->mean()));
    }
    row.emplace_back(describe_steps_at(trend, position).empty() ? "" : "step");
    row.push_back(describe_labels(night.identity.labels));
    rows.push_back(std::move(row));
  }
  return rows;
}

std::string trend_chart(const Trend& trend, const Measure& figure) {
  html::Chart chart{
      .x_label = fmt::format("{} to {}", trend.nights.front().date(), trend.nights.back().date()),
      .y_label = figure.label,
      .percent = figure.unit == "%"};
  html::Line line;
  for (const Night& night : trend.nights) {
    const auto x = static_cast<double>(chart.x_names.size());
    chart.x_names.push_back(night.date().substr(std::string_view("YYYY-").size()));
    const Measure* measure = find_measure(night.measures, figure.key);
    if (measure != nullptr) line.points.push_back({.x = x, .y = figure.in_shown_unit(measure->mean())});
  }
  chart.lines.push_back(std::move(line));
  for (const TrendStep& step : trend.steps) {
    if (step.figure.key != figure.key) continue;
    chart.marks.push_back({.x = static_cast<double>(step.level.night),
                           .label = fmt::format("{}: {:+.1f}%", chart.x_names[step.level.night],
                                                100 * (step.level.ratio.value - 1))});
  }
  return html::svg(chart);
}

Json night_object(const Night& night) {
  Json figures = Json::object();
  for (const Measure& measure : night.measures) figures[measure.key] = measure.mean();
  return {{"date", night.date()},
          {"start", night.start_text},
          {"labels", night.identity.labels},
          {"runs", night.runs},
          {"figures", figures}};
}

Json step_object(const Trend& trend, const TrendStep& step) {
  const LevelStep& level = step.level;
  const Night& night = trend.nights[level.night];
  return {{"date", night.date()},
          {"point", level.night},
          {"labels", night.identity.labels},
          {"figure", step.figure.key},
          {"before", level.before},
          {"after", level.after},
          {"ratio", level.ratio.value},
          {"spread", level.ratio.spread.value_or(0)},
          {"is_loss", step.is_loss()},
          {"changes", step.changes}};
}

/// The columns that follow `kHistoryColumns`.
struct HistoryColumns {
  explicit HistoryColumns(const std::vector<Trend>& trends) {
    for (const Trend& trend : trends) {
      for (const Measure& figure : trend.figures) {
        if (!has(figures, figure.key)) figures.push_back(figure.key);
      }
      for (const Night& night : trend.nights) labels.add(night.identity.labels);
    }
  }

  LabelColumns labels;
  Strings figures;
};

std::string history_row(const Trend& trend, size_t number, size_t position, const HistoryColumns& columns) {
  const Night& night = trend.nights[position];
  std::string row = join({csv_text(night.date()), csv_text(night.start_text), std::to_string(number),
                          csv_text(trend.workload), csv_text(trend.title), std::to_string(night.runs.size()),
                          csv_text(describe_steps_at(trend, position))},
                         ",");
  row += columns.labels.cells(night.identity.labels);
  for (const auto& key : columns.figures) {
    const Measure* measure = find_measure(night.measures, key);
    row += measure == nullptr ? "," : fmt::format(",{}", measure->mean());
  }
  return row + "\r\n";
}

}  // namespace

std::string history_csv(const std::vector<Trend>& trends) {
  const HistoryColumns columns(trends);
  std::string out = kHistoryColumns + columns.labels.heading();
  for (const auto& key : columns.figures) out += "," + csv_text(key);
  out += "\r\n";
  for (size_t index = 0; index < trends.size(); ++index) {
    for (size_t position = 0; position < trends[index].nights.size(); ++position)
      out += history_row(trends[index], index + 1, position, columns);
  }
  return out;
}

std::string history_text(const std::vector<Trend>& trends) {
  constexpr size_t kMostNightsShown = 7;
  std::string out;
  for (const Trend& trend : trends) {
    const size_t count = trend.nights.size();
    if (count < 2) continue;
    const size_t from = count - std::min(count, kMostNightsShown);
    out += fmt::format("\n{}{}\n", trend_heading(trend), from > 0 ? ", ending with" : "");
    out += format_table(night_rows(trend, from)) + join(step_lines(trend), "\n") + "\n";
  }
  return out;
}

std::string history_html(const std::vector<Trend>& trends) {
  std::vector<Strings> steps{{"Of", "Step"}};
  for (const Trend& trend : trends) {
    if (trend.steps.empty()) continue;
    for (const auto& line : step_lines(trend)) steps.push_back({trend.title, line});
  }
  // Each trend has its own steps, but only the first is on the first screen.
  std::string out = trends.size() > 1 ? html::card("Steps", html::text_table(steps)) : "";
  for (const Trend& trend : trends) {
    if (trend.nights.size() < 2) continue;
    out += html::element("h2", trend_heading(trend));
    for (const auto& line : step_lines(trend)) out += html::element("p", line);
    out += "<div class=\"grid\">\n";
    for (const Measure& figure : trend.figures) out += html::card(figure.label, trend_chart(trend, figure));
    out += html::card("Points", html::text_table(night_rows(trend, 0)), html::CardWidth::kWholeRow);
    out += "</div>\n";
  }
  return out;
}

Json history_json(const std::vector<Trend>& trends) {
  Json list = Json::array();
  for (const Trend& trend : trends) {
    if (trend.nights.size() < 2) continue;
    Json json{{"title", trend.title},
              {"workload", trend.workload},
              {"points", Json::array()},
              {"steps", Json::array()}};
    for (const Night& night : trend.nights) json["points"].push_back(night_object(night));
    for (const TrendStep& step : trend.steps) json["steps"].push_back(step_object(trend, step));
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace feedbench

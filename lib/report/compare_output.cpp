#include "compare_output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

using TextRows = std::vector<Strings>;

/// A table with a heading, and a row for each setting that differs.
TextRows difference_rows(const Comparison& comparison) {
  const auto make_row = [](const std::string& label, const Strings& cells) {
    Strings row{label};
    row.insert(row.end(), cells.begin(), cells.end());
    return row;
  };
  TextRows rows{make_row("What differs", comparison.folders)};
  for (const SettingDifference& difference : comparison.differences)
    rows.push_back(make_row(difference.name, difference.effective));
  return rows;
}

TextRows maximum_rows(const Comparison& comparison) {
  TextRows rows{{"Maximum", "System", "Answer", "Limited by", "Ceiling"}};
  for (const auto& [workload, searches] : comparison.searches) {
    for (const auto& [folder, search] : searches) {
      rows.push_back({workload, folder, describe_answer(*search),
                      search->maximum ? search->maximum->limited_by : "",
                      search->ceiling ? search->ceiling->describe() : "not measured"});
    }
  }
  return rows;
}

TextRows pair_rows(const Contrast& contrast, const ContrastPair& pair) {
  TextRows rows{{"Figure", contrast.first->name, contrast.own->name, "Ratio", "Spread", "Conclusion"}};
  for (const ContrastRow& row : pair.rows) {
    const Measure& figure = row.first;
    std::string ratio;
    std::string spread;
    if (row.ratio) {
      ratio = fmt::format("{:.3f}", row.ratio->value);
      spread = row.ratio->spread ? fmt::format("±{:.3f}", *row.ratio->spread) : "unknown";
    }
    rows.push_back({figure.label, figure.show(figure.mean()),
                    row.own.values.empty() ? "" : figure.show(row.own.mean()), ratio,
                    figure.key == kMaximumFigure ? "" : spread, row.conclusion()});
  }
  return rows;
}

std::string pair_heading(const ContrastPair& pair) {
  if (pair.first->search) return pair.first->title;
  return fmt::format("{}: {} against {}", pair.first->title, counted(pair.own->runs.size(), "run"),
                     pair.first->runs.size());
}

constexpr const char* kRatioNote = "A ratio above 1 is better than the first system, for latencies too.";

bool has_pairs(const Comparison& comparison) {
  return std::ranges::any_of(comparison.contrasts, [](const Contrast& each) { return !each.pairs.empty(); });
}

Strings unpaired_sentences(const Comparison& comparison) {
  Strings sentences;
  for (const Contrast& contrast : comparison.contrasts) {
    const auto add = [&](const ComparedResult* measured, const ComparedFolder* in,
                         const ComparedFolder* not_in) {
      sentences.push_back(
          fmt::format("No partner in {}: {}, of {}.", not_in->name, measured->title, in->name));
    };
    for (const ComparedResult* measured : contrast.lacking) add(measured, contrast.first, contrast.own);
    for (const ComparedResult* measured : contrast.extra) add(measured, contrast.own, contrast.first);
  }
  return sentences;
}

Strings conclusions_of(const Comparison& comparison) {
  Strings conclusions;
  for (const Contrast& contrast : comparison.contrasts) conclusions.push_back(contrast.conclusion());
  return conclusions;
}

/// At each load, the figure of the full run or, where there is none, of the best probe.
html::Line curve_of(const std::string& folder, const SearchRecord& search) {
  std::map<uint64_t, double> values;
  for (const SearchRun& run : search.trials) {
    double& best = values.emplace(run.load, run.goal_value).first->second;
    if (search.goal.margin(run.goal_value) > search.goal.margin(best)) best = run.goal_value;
  }
  for (const SearchRun& run : search.confirmations) values[run.load] = run.goal_value;
  html::Line line{.label = folder};
  for (const auto& [load, value] : values) line.points.push_back(search_point(search.goal, load, value));
  return line;
}

std::string curve_cards(const Comparison& comparison) {
  std::string cards;
  for (const auto& [workload, searches] : comparison.searches) {
    const SearchRecord& first = *searches.front().second;
    html::Chart chart = empty_search_chart(first);
    for (const auto& [folder, search] : searches) {
      if (search->goal.label == first.goal.label) chart.lines.push_back(curve_of(folder, *search));
    }
    cards += html::card("The find-max curves of " + workload, html::svg(chart));
  }
  return cards;
}

Json row_object(const Contrast& contrast, const ContrastPair& pair, const ContrastRow& row) {
  const auto& ratio = row.ratio;
  return {{"folder", contrast.own->name},
          {"title", pair.first->title},
          {"workload", pair.first->workload},
          {"figure", row.first.key},
          {"unit", row.first.unit},
          {"first", row.first.mean()},
          {"value", row.own.values.empty() ? Json() : Json(row.own.mean())},
          {"first_values", row.first.values},
          {"values", row.own.values},
          {"lower_is_better", row.first.is_latency},
          {"ratio", ratio ? Json(ratio->value) : Json()},
          {"spread", ratio && ratio->spread ? Json(*ratio->spread) : Json()},
          {"finding", name_of(row.finding)},
          {"gated", row.is_gated},
          {"conclusion", row.conclusion()}};
}

Json maximum_object(const std::string& folder, const SearchRecord& search) {
  Json json{{"folder", folder},
            {"workload", search.workload},
            {"labels", search.labels},
            {"answer", describe_answer(search)},
            {"found_limit", found_limit(search)},
            {"limited_by", search.maximum ? Json(search.maximum->limited_by) : Json()},
            {kMaximumFigure, search.maximum ? Json(search.maximum->load) : Json()}};
  for (const Measure& measure : measures_of(search)) json.emplace(measure.key, measure.mean());
  return json;
}

void add_contrast(Json& json, const Contrast& contrast) {
  for (const ContrastPair& pair : contrast.pairs) {
    for (const ContrastRow& row : pair.rows) json["rows"].push_back(row_object(contrast, pair, row));
  }
  const auto add = [&](const ComparedResult* measured, const ComparedFolder* in,
                       const ComparedFolder* not_in) {
    json["unpaired"].push_back(
        {{"title", measured->title}, {"folder", in->name}, {"missing_in", not_in->name}});
  };
  for (const ComparedResult* measured : contrast.lacking) add(measured, contrast.first, contrast.own);
  for (const ComparedResult* measured : contrast.extra) add(measured, contrast.own, contrast.first);
}

/// The texts as lines, and a blank line after them. Empty if there are none.
std::string block_of_lines(const Strings& texts) { return texts.empty() ? "" : join(texts, "\n") + "\n\n"; }

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  std::string text;
  if (!comparison.searches.empty()) text += format_table(maximum_rows(comparison)) + "\n";
  if (!comparison.systems.empty())
    text += format_table(figure_rows(comparison.folders, comparison.systems)) + "\n";
  const std::string note = note_on_compute_bound_systems(comparison.systems);
  if (!note.empty()) text += note + "\n\n";
  for (const Contrast& contrast : comparison.contrasts) {
    for (const ContrastPair& pair : contrast.pairs)
      text += fmt::format("{}\n{}\n", pair_heading(pair), format_table(pair_rows(contrast, pair)));
  }
  if (has_pairs(comparison)) text += block_of_lines({kRatioNote});
  text += block_of_lines(unpaired_sentences(comparison));
  if (!comparison.differences.empty()) text += format_table(difference_rows(comparison)) + "\n";
  text += block_of_lines(comparison.further_differences);
  text += join(conclusions_of(comparison), "\n") + "\n";
  if (comparison.need) text += join(comparison.need->sentences(), "\n") + "\n";
  const auto& gate = comparison.gate;
  if (gate && !gate->error()) text += fmt::format("Passed --fail-below {:g}.\n", gate->threshold);
  return printable(text);
}

std::string comparison_json(const Comparison& comparison) {
  Json json{{"systems", Json::array()}, {"differences", Json::object()},
            {"values", Json::object()}, {"further_differences", comparison.further_differences},
            {"maxima", Json::array()},  {"rows", Json::array()},
            {"unpaired", Json::array()}};
  for (size_t i = 0; i < comparison.folders.size(); ++i) {
    Json system = comparison.systems.empty() ? Json::object() : result_json(comparison.systems[i]);
    system["folder"] = comparison.folders[i];
    json["systems"].push_back(std::move(system));
  }
  for (const SettingDifference& difference : comparison.differences) {
    json["differences"][difference.name] = difference.stated;
    json["values"][difference.name] = difference.effective;
  }
  for (const auto& [workload, searches] : comparison.searches) {
    for (const auto& [folder, search] : searches) json["maxima"].push_back(maximum_object(folder, *search));
  }
  for (const Contrast& contrast : comparison.contrasts) add_contrast(json, contrast);
  json["conclusion"] = join(conclusions_of(comparison), " ");
  if (comparison.gate) json["gate"] = comparison.gate->to_json();
  if (comparison.need) json["need"] = comparison.need->to_json();
  json["same_work"] = comparison.same_work;
  json["warnings"] = comparison.warnings;
  return text_of(json);
}

std::string comparison_page(const Comparison& comparison) {
  constexpr auto kWide = html::CardWidth::kWholeRow;
  std::string body = html::element("h2", join(comparison.folders, " against "));
  std::string answer = html::paragraphs(conclusions_of(comparison), "lead");
  if (comparison.need) answer += html::paragraphs(comparison.need->sentences());
  if (comparison.gate) answer += comparison.gate->to_html();
  body += html::answer(answer) + html::warnings(comparison.warnings);
  body += "<div class=\"grid\">";
  body += html::card("Each system's maximum", html::text_table(maximum_rows(comparison)), kWide);
  body += curve_cards(comparison);
  for (const Contrast& contrast : comparison.contrasts) {
    for (const ContrastPair& pair : contrast.pairs) {
      const std::string table = html::text_table(pair_rows(contrast, pair));
      body += html::card(pair_heading(pair), table + html::element("p", kRatioNote, "soft"), kWide);
    }
  }
  body += html::card("Not compared", html::paragraphs(unpaired_sentences(comparison)), kWide);
  if (!comparison.systems.empty()) {
    const std::string note = note_on_compute_bound_systems(comparison.systems);
    const std::string bars = rate_bars_html(comparison.folders, comparison.systems);
    body += html::card("Throughput", note.empty() ? bars : bars + html::element("p", note), kWide);
    body += html::card("Figures, ± the deviation between runs",
                       html::text_table(figure_rows(comparison.folders, comparison.systems)), kWide);
  }
  body += html::card(
      "Labels, settings and tuning",
      html::text_table(difference_rows(comparison)) + html::paragraphs(comparison.further_differences),
      kWide);
  body += "</div>";
  return html::page("Storage benchmark comparison", body);
}

}  // namespace feedbench

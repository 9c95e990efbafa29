// A comparison of suites as text, as JSON and as a page.

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "comparison.hpp"
#include "output.hpp"
#include "report/html.hpp"
#include "report/publish.hpp"
#include "suite/suite.hpp"
#include "wording.hpp"

namespace feedbench {
namespace {

std::vector<ComparedSuite> read_suites(const Strings& folders) {
  std::vector<ComparedSuite> systems;
  for (const std::string& folder : folders)
    systems.push_back({.folder = folder, .record = read_suite(folder)});
  for (ComparedSuite& system : systems) {
    const auto namesakes = std::ranges::count(systems, system.record.name,
                                              [](const ComparedSuite& each) { return each.record.name; });
    system.name =
        namesakes > 1 ? fmt::format("{} ({})", system.record.name, system.folder) : system.record.name;
  }
  return systems;
}

/// One line of the table: a rate of a part, in all systems.
struct TableLine {
  std::string title;
  std::string workload;
  std::vector<const PartRecord*> parts;  ///< By system. Null where it is not complete.
  std::vector<const RateSeries*> rates;  ///< Likewise.
  Strings findings;                      ///< For each system that has a ratio to the first.
  Strings ratios;
};

TableLine line_of(const SuiteComparison& comparison, const PartRecord& model, const RateSeries& model_rate) {
  TableLine line{.title = SuiteRow{.first_part = &model, .first = &model_rate}.title(),
                 .workload = model.workload};
  for (const ComparedSuite& system : comparison.systems) {
    line.parts.push_back(nullptr);
    line.rates.push_back(nullptr);
    const PartRecord* part = system.find_part(model.name);
    if (part == nullptr) continue;
    const auto rate = std::ranges::find(part->rates, model_rate.key, &RateSeries::key);
    if (rate == part->rates.end()) continue;
    line.parts.back() = part;
    line.rates.back() = &*rate;
  }
  for (const SuiteRow& row : comparison.rows) {
    if (row.first != line.rates.front()) continue;
    const std::string against =
        comparison.systems.size() > 2
            ? fmt::format("{} against {}: ", row.system->name, comparison.systems.front().name)
            : "";
    line.findings.push_back(against + comparison.describe(row));
    line.ratios.push_back(row.ratio.spread ? fmt::format("{:.2f} ±{:.2f}", row.ratio.value, *row.ratio.spread)
                                           : fmt::format("{:.2f}", row.ratio.value));
  }
  if (line.findings.empty()) line.findings = {"not compared"};
  return line;
}

/// A part that no system has completed has no line.
std::vector<TableLine> lines_of(const SuiteComparison& comparison) {
  std::vector<TableLine> lines;
  for (const std::string& name : comparison.part_names) {
    for (const ComparedSuite& system : comparison.systems) {
      const PartRecord* part = system.find_part(name);
      if (part == nullptr || !part->is_complete()) continue;
      for (const RateSeries& rate : part->rates) lines.push_back(line_of(comparison, *part, rate));
      break;
    }
  }
  return lines;
}

/// What a system carries at one of a part's rates, and what limits that.
std::string carried_at(const PartRecord& part, const RateSeries& rate) {
  PartRecord with_one_rate = part;
  with_one_rate.rates = {rate};
  return fmt::format("{}; limited by {}", describe_carried(with_one_rate), describe_limits(with_one_rate));
}

Strings headings_of(const SuiteComparison& comparison) {
  Strings headings{"Part"};
  for (const ComparedSuite& system : comparison.systems) headings.push_back(system.name);
  return headings;
}

std::string suites_text(const SuiteComparison& comparison) {
  std::vector<Strings> rows{headings_of(comparison)};
  rows.front().insert(rows.front().end(), {"Ratio", "Conclusion"});
  for (const TableLine& line : lines_of(comparison)) {
    Strings row{line.title};
    Strings maxima{"  carries"};
    for (size_t system = 0; system < line.parts.size(); ++system) {
      const PartRecord* part = line.parts[system];
      row.push_back(part == nullptr ? "not measured" : format_throughput(line.rates[system]->mean()));
      maxima.push_back(part != nullptr && part->load ? describe_carried(*part) : "");
    }
    row.insert(row.end(), {join(line.ratios, ", "), join(line.findings, "; ")});
    rows.push_back(std::move(row));
    if (std::ranges::count(maxima, "") + 1 < std::ssize(maxima)) rows.push_back(std::move(maxima));
  }

  Strings sentences = comparison.differences;
  sentences.insert(sentences.end(), comparison.conclusion.begin(), comparison.conclusion.end());
  if (comparison.need) std::ranges::copy(comparison.need->sentences(), std::back_inserter(sentences));
  const std::optional<Gate>& gate = comparison.gate;
  if (gate && !gate->error()) sentences.push_back(fmt::format("Passed --fail-below {:g}.", gate->threshold));
  return printable(fmt::format("{}\n{}\n", format_table(rows), join(sentences, "\n")));
}

Json suite_row_json(const SuiteComparison& comparison, const SuiteRow& row) {
  constexpr std::array kFindingNames{"worse",        "better",    "within_spread", "spread_unknown",
                                     "unequal_work", "held_back", "unfilled"};
  const auto maximum_of = [](const PartRecord& part) {
    return part.load ? Json(part.load->maximum) : Json();
  };
  return {{"folder", row.system->folder},
          {"name", row.system->name},
          {"title", row.title()},
          {"part", row.first_part->name},
          {"workload", row.first_part->workload},
          {"figure", row.first->key},
          {"unit", "MiB/s"},
          {"first", row.first->mean()},
          {"value", row.own->mean()},
          {"first_values", row.first->values},
          {"values", row.own->values},
          {"first_maximum", maximum_of(*row.first_part)},
          {"maximum", maximum_of(*row.own_part)},
          {"ratio", row.ratio.value},
          {"spread", row.ratio.spread ? Json(*row.ratio.spread) : Json()},
          {"finding", kFindingNames.at(static_cast<size_t>(row.finding))},
          {"conclusion", comparison.describe(row)}};
}

std::string suites_json(const SuiteComparison& comparison) {
  Json json{{"conclusion", join(comparison.conclusion, " ")},
            {"fastest", comparison.fastest == nullptr ? Json() : Json(comparison.fastest->name)},
            {"systems", Json::array()},
            {"rows", Json::array()},
            {"further_differences", comparison.differences},
            {"same_work",
             std::ranges::count(comparison.rows, SuiteRow::Finding::kUnequalWork, &SuiteRow::finding) == 0},
            {"warnings", comparison.warnings}};
  for (const ComparedSuite& system : comparison.systems)
    json["systems"].push_back(
        {{"folder", system.folder}, {"name", system.name}, {"doubts", doubts_of(system.record)}});
  for (const SuiteRow& row : comparison.rows) json["rows"].push_back(suite_row_json(comparison, row));
  if (comparison.need) json["need"] = comparison.need->to_json();
  if (comparison.gate) json["gate"] = comparison.gate->to_json();
  return text_of(json);
}

Strings line_html(const TableLine& line) {
  double highest = 0;
  for (const RateSeries* rate : line.rates) highest = std::max(highest, rate == nullptr ? 0 : rate->mean());
  Strings cells{html::escape(line.title) + html::element("small", line.workload)};
  for (size_t system = 0; system < line.parts.size(); ++system) {
    const PartRecord* part = line.parts[system];
    if (part == nullptr) {
      cells.push_back(html::element("span", "Not measured", "bad"));
      continue;
    }
    const RateSeries& rate = *line.rates[system];
    cells.push_back(html::bar(format_throughput(rate.mean()), rate.mean() / highest) +
                    html::element("small", as_cell(carried_at(*part, rate))));
  }
  // A finding may begin with a user's name, which keeps its letters.
  cells.push_back(html::paragraphs(line.findings));
  return cells;
}

std::string system_card(const ComparedSuite& system) {
  const SuiteRecord& suite = system.record;
  Strings doubts = doubts_of(suite);
  for (const PartRecord& part : suite.parts) {
    if (!part.is_complete()) doubts.push_back(describe_part(part));
  }
  return html::card(system.name + ": how far to trust it",
                    list_html(doubts) + html::warnings(warnings_of(suite)) +
                        html::paragraphs(describe_setting(suite), "soft") + html::command(suite.command));
}

std::string suites_page(const SuiteComparison& comparison) {
  constexpr auto kWide = html::CardWidth::kWholeRow;
  const Strings& conclusion = comparison.conclusion;
  std::string answer = html::element("p", conclusion.front(), "lead");
  if (comparison.need) {
    const Strings sentences = comparison.need->sentences();
    answer +=
        html::element("p", sentences.front(), "lead") + list_html({sentences.begin() + 1, sentences.end()});
  }
  answer += html::paragraphs({conclusion.begin() + 1, conclusion.end()});
  if (comparison.gate) answer += comparison.gate->to_html();

  Strings headings = headings_of(comparison);
  std::string body = html::element("h2", join({headings.begin() + 1, headings.end()}, " against "));
  body += html::answer(answer) + html::warnings(comparison.warnings) + "<div class=\"grid\">\n";
  headings.emplace_back("Conclusion");
  std::vector<Strings> rows;
  for (const TableLine& line : lines_of(comparison)) rows.push_back(line_html(line));
  body += html::card("Throughput, and what it carries", html::stacking_table(headings, rows) + terms_html(),
                     kWide);
  for (const ComparedSuite& system : comparison.systems) body += system_card(system);
  body += html::card("Settings that differ", list_html(comparison.differences), kWide);
  return html::page("Storage benchmark comparison", body + "</div>");
}

}  // namespace

Printed write_suite_comparison(const Strings& folders, const std::string& output_folder,
                               const Questions& questions) {
  const std::vector<ComparedSuite> systems = read_suites(folders);
  SuiteComparison comparison = compare_suites(systems, questions);
  if (questions.fail_below)
    std::ranges::copy(warnings_of_toothless_gate(folders, *questions.fail_below),
                      std::back_inserter(comparison.warnings));
  const std::string path = join_path(output_folder, kComparisonPage);
  make_folders(output_folder);
  publish_report_file(path, suites_page(comparison), html::kSignature);
  return {.text = suites_text(comparison) +
                  fmt::format("Wrote {}, which also says how far to trust each system's figures\n", path),
          .json = suites_json(comparison),
          .warnings = comparison.warnings,
          .error = comparison.gate ? comparison.gate->error() : std::nullopt};
}

}  // namespace feedbench

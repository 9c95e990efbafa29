#include "output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/html.hpp"
#include "wording.hpp"

namespace feedbench {
namespace {

/// The cells that follow a part's name in a table of working sets.
Strings working_set_cells(const SuiteRecord& suite, double bytes, SizeLimit limit) {
  return {format_bytes(bytes), describe_multiple(bytes, suite.client_memory_bytes),
          describe_multiple(bytes, suite.storage_cache_bytes), describe_size_limit(limit)};
}

Strings with_cells(Strings row, const Strings& more) {
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

Strings working_set_headings() {
  return {"Working set", "Of clients' memory", "Of storage's cache", "Size set by"};
}

std::vector<Strings> working_set_rows(const SuiteRecord& suite) {
  std::vector<Strings> rows{with_cells({"Part"}, working_set_headings())};
  for (const PartRecord& part : suite.parts) {
    if (part.is_complete())
      rows.push_back(
          with_cells({part.name}, working_set_cells(suite, part.working_set_bytes, part.size_limit)));
  }
  return rows;
}

Strings part_row_html(const PartRecord& part) {
  const std::string name = html::escape(part.name) + html::element("small", part.workload);
  if (!part.is_complete()) {
    return {name, html::element("span", as_cell(std::string(name_of(part.status))), "bad") +
                      html::element("small", part.reason)};
  }
  const std::string target = part.load ? html::element("small", "with a target of " + part.load->target) : "";
  return {name, html::element("b", as_cell(describe_carried(part))) + target,
          html::escape(as_cell(describe_rates(part))), html::escape(as_cell(describe_limits(part))),
          html::escape(as_cell(describe_certainty(part)))};
}

std::string runs_table(const SuiteRecord& suite) {
  std::vector<Strings> rows{
      {"Part", "Of", "Each run, MiB/s", "Ranks", "A run took", "The part took", "Its results"}};
  for (const PartRecord& part : suite.parts) {
    for (const RateSeries& rate : part.rates) {
      rows.push_back({part.name, rate.label, fmt::format("{:.1f}", fmt::join(rate.values, ", ")),
                      std::to_string(part.ranks), format_duration(part.run_seconds),
                      format_duration(part.seconds), part.folder});
    }
  }
  return html::text_table(rows);
}

std::string setting_html(const SuiteRecord& suite) {
  Strings lines = describe_setting(suite);
  lines.push_back("Clients: " + join(suite.hosts, ", "));
  lines.push_back(fmt::format("Began on {}, and took {} of a budget of {}",
                              suite.start.substr(0, suite.start.find('T')), format_duration(suite.seconds),
                              format_duration(suite.budget_seconds)));
  if (!suite.labels.empty()) lines.push_back("Labels: " + describe_labels(suite.labels));
  return html::command(suite.command) + html::paragraphs(lines);
}

}  // namespace

std::string list_html(const Strings& texts) {
  std::string items;
  for (const std::string& text : texts) items += html::element("li", text);
  return items.empty() ? "" : "<ul>" + items + "</ul>";
}

std::string terms_html() {
  return html::element(
      "p",
      "An accelerator is an emulated GPU, of the type that ends the workload's name. The clients are the "
      "servers that made the load. Throughput is the most that they got, flat out.",
      "soft");
}

std::string as_cell(std::string words) {
  if (!words.empty())
    words.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(words.front())));
  return words;
}

std::string plan_text(const SuiteRecord& suite, const std::vector<PlannedPart>& parts) {
  std::vector<Strings> rows{with_cells({"Part", "Workload", "Time"}, working_set_headings())};
  std::string obstacles;
  for (const auto& [record, plan] : parts) {
    if (plan.obstacle.empty()) {
      rows.push_back(with_cells({record->name, record->workload, format_duration(plan.seconds)},
                                working_set_cells(suite, plan.sized.bytes, plan.size_limit)));
    } else {
      obstacles += fmt::format("{} will be skipped: {}\n", record->name, plan.obstacle);
    }
  }
  return fmt::format("Plan, for a budget of {}:\n{}{}", format_duration(suite.budget_seconds),
                     format_table(rows), obstacles);
}

std::string suite_text(const SuiteRecord& suite) {
  std::vector<Strings> rows{{"Part", "Carries", "Throughput", "Limited by"}};
  std::string missing;
  for (const PartRecord& part : suite.parts) {
    if (part.is_complete()) {
      rows.push_back({part.name, describe_carried(part), format_throughput(part.rates.front().mean()),
                      describe_limits(part)});
    } else {
      missing += describe_part(part) + "\n";
    }
  }
  std::string text =
      rows.size() > 1 ? fmt::format("{}\n{}", format_table(working_set_rows(suite)), format_table(rows)) : "";
  text += missing;
  const Strings doubts = doubts_of(suite);
  if (!doubts.empty()) text += "\nHow far to trust this:\n";
  for (const std::string& doubt : doubts) text += fmt::format("- {}\n", doubt);
  for (const std::string& warning : warnings_of(suite)) text += fmt::format("- Warning: {}\n", warning);
  return printable(fmt::format("{}\n{}\n", text, join(conclusion_of(suite), "\n")));
}

std::string suite_page(const SuiteRecord& suite) {
  constexpr auto kWide = html::CardWidth::kWholeRow;
  const Strings conclusion = conclusion_of(suite);
  std::string body =
      html::answer(html::element("p", suite.name, "name") + html::element("p", conclusion.front(), "lead") +
                   html::element("p", join({conclusion.begin() + 1, conclusion.end()}, " ")));
  std::vector<Strings> rows;
  rows.reserve(suite.parts.size());
  for (const PartRecord& part : suite.parts) rows.push_back(part_row_html(part));
  body += "<div class=\"grid\">\n";
  body += html::card(
      "What it carries",
      html::stacking_table({"Part", "Carries", "Throughput", "Limited by", "Certainty"}, rows) + terms_html(),
      kWide);
  body += html::card("How far to trust this",
                     list_html(doubts_of(suite)) + html::warnings(warnings_of(suite)), kWide);
  body += html::card("Each working set beside the caches", html::text_table(working_set_rows(suite)), kWide);
  body += html::card("Settings and command line", setting_html(suite), kWide);
  body += html::card("The flat-out runs", runs_table(suite), kWide);
  return html::page("Storage benchmark suite", body + "</div>");
}

}  // namespace feedbench

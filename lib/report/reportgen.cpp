// The command `reportgen`: makes the three files of a report, writes them, and sums them up for the terminal.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "report/html.hpp"
#include "report/publish.hpp"
#include "report/report.hpp"
#include "report_csv.hpp"
#include "report_page.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// One line for each sort of warning. The runs of a series tend to repeat a warning with other numbers.
std::string terminal_warnings(const Result& result) {
  constexpr size_t kMostLines = 20;
  struct Sort {
    std::string without_digits;
    std::string first_warning;
    Strings runs;
  };
  std::vector<Sort> sorts;
  for (const StoredRun& run : result.runs) {
    for (const std::string& warning : run.summary.warnings) {
      std::string without_digits = warning;
      std::erase_if(without_digits, [](unsigned char c) { return std::isdigit(c) != 0; });
      // Two warnings of one run are about different things, such as two hosts.
      const auto same = std::ranges::find_if(sorts, [&](const Sort& sort) {
        return sort.without_digits == without_digits && sort.runs.back() != run.name;
      });
      if (same != sorts.end()) {
        same->runs.push_back(run.name);
      } else if (sorts.size() < kMostLines) {
        sorts.push_back({.without_digits = without_digits, .first_warning = warning, .runs = {run.name}});
      }
    }
  }
  std::string out;
  for (const Sort& sort : sorts) {
    out += "  Warning: " + sort.first_warning;
    if (sort.runs.size() > 1) {
      out += fmt::format(" (in {}, and the like in {})", sort.runs.front(),
                         counted(sort.runs.size() - 1, "more run"));
    } else if (result.runs.size() > 1) {
      out += fmt::format(" (in {})", sort.runs.front());
    }
    out += '\n';
  }
  return out;
}

std::string terminal_summary(const Result& result) {
  Strings figures;
  for (const Headline& figure : result.headline())
    figures.push_back(fmt::format("{}: {}", figure.label, figure.text));
  std::string out =
      fmt::format("{}: {}\n  {}\n", result.title(), result.describe_runs(), join(figures, "   "));
  if (result.rules.claimed) {
    out += fmt::format("  {}\n", result.describe_rules());
    for (const RuleCheck& check : result.rules.checks) {
      if (check.passed == true) continue;
      const char* preface = check.passed.has_value() ? "" : "unknown, since ";
      out += fmt::format("    {}: {}{}\n", check.name, preface, check.detail);
    }
  }
  return out + terminal_warnings(result);
}

void publish_report(const std::string& stem, const ReportFiles& files) {
  constexpr std::string_view kJsonSignature = "\"feedbench\"";
  constexpr std::string_view kFirstCsvColumn = "result,";
  // A CSV file has no real signature, so it counts as feedbench's only beside feedbench's JSON file.
  if (!stored_file_contains(stem + ".json", kJsonSignature)) keep_earlier(stem + ".csv");
  publish_report_file(stem + ".json", files.json, kJsonSignature);
  publish_report_file(stem + ".csv", files.csv, kFirstCsvColumn);
  publish_report_file(stem + ".html", files.html, html::kSignature);
}

}  // namespace

ReportFiles render_report(const std::vector<Result>& results, StoredTree& tree) {
  std::vector<SearchRecord> searches;
  for (const auto& [name, path] : tree.searches) {
    try {
      searches.push_back(read_search(path));
    } catch (const Error& error) {
      tree.left_out.push_back({.name = name, .reason = error.cause});
    }
  }
  return {.json = text_of(report_json(results, tree)),
          .csv = report_csv(results),
          .html = report_page(results, tree, searches)};
}

Printed write_report(const Registry& registry, const std::string& results_folder, const std::string& edition,
                     const std::string& output_folder, const std::string& series_id) {
  StoredTree tree = read_tree(registry, results_folder);
  const std::vector<Result> results =
      group_into_results(registry, tree, results_folder, {.edition = edition, .series = series_id});
  const ReportFiles files = render_report(results, tree);
  Printed printed{.json = files.json, .warnings = describe_remarks(tree)};
  for (const Result& result : results) printed.text += terminal_summary(result);

  const std::string stem = join_path(output_folder, kReportStem);
  make_folders(output_folder);
  publish_report(stem, files);
  printed.text += fmt::format("Wrote {}.json, .csv and .html\n", stem);
  return printed;
}

}  // namespace feedbench

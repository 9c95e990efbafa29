// The command `reportgen`: makes the three files of a report, writes them, and sums them up for the terminal.

#include <fmt/format.h>

#include <set>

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

std::string terminal_summary(const Result& result) {
  Strings figures;
  for (const Headline& figure : result.headline())
    figures.push_back(fmt::format("{}: {}", figure.label, figure.text));
  std::string out = fmt::format("{}: {}\n", result.title(), result.describe_runs());
  const Labels& labels = result.identity.labels;
  if (!labels.empty()) out += fmt::format("  Labels: {}\n", describe_labels(labels));
  out += fmt::format("  {}\n", join(figures, "   "));
  if (result.rules.claimed) {
    out += fmt::format("  {}\n", result.describe_rules());
    for (const RuleCheck& check : result.rules.checks) {
      if (check.passed == true) continue;
      const char* preface = check.passed.has_value() ? "" : "unknown, since ";
      out += fmt::format("    {}: {}{}\n", check.name, preface, check.detail);
    }
  }
  for (const auto& warning : condensed_warnings({&result, 1})) out += fmt::format("  Warning: {}\n", warning);
  return out;
}

std::string terminal_summary(const SearchRecord& search) {
  return fmt::format("{}, search for {} {}: {}\n", search.workload, search.goal.show_threshold(),
                     search.goal.label, describe_answer(search));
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

ReportFiles render_files(const std::vector<Result>& results, const StoredTree& tree,
                         const std::vector<FoundSearch>& searches, const std::vector<Trend>& trends) {
  Json json = report_json(results, tree);
  if (!trends.empty()) json["feedbench"]["trends"] = history_json(trends);
  return {.json = text_of(json),
          .csv = report_csv(results),
          .html = report_page(results, tree, searches, trends)};
}

/// The nights of a history are meant to be results of their own, and its steps name what has changed. A
/// warning for each night would bury the others.
void drop_remarks_on_nights(const std::vector<Trend>& trends, StoredTree& tree) {
  constexpr size_t kMostNightsWithWarnings = 3;
  std::set<std::string> runs;
  for (const Trend& trend : trends) {
    if (trend.nights.size() <= kMostNightsWithWarnings) continue;
    for (const Night& night : trend.nights) runs.insert(night.runs.begin(), night.runs.end());
  }
  std::erase_if(tree.set_apart, [&](const Remark& remark) {
    const std::string its_search = join_path(parent_path(remark.name), kSearchFile);
    return runs.contains(remark.name) || runs.contains(its_search);
  });
}

}  // namespace

ReportFiles render_report(const std::vector<Result>& results, StoredTree& tree) {
  const std::vector<FoundSearch> searches = read_searches(tree);
  return render_files(results, tree, searches, find_trends(results, searches));
}

Printed write_report(const Registry& registry, const std::string& results_folder, const std::string& edition,
                     const std::string& output_folder, const std::string& series_id,
                     HistoryFile history_file) {
  StoredTree tree = read_tree(registry, results_folder);
  const std::vector<Result> results =
      group_into_results(registry, tree, results_folder, {.edition = edition, .series = series_id});
  const std::vector<FoundSearch> searches = read_searches(tree);
  const std::vector<Trend> trends = find_trends(results, searches);
  const ReportFiles files = render_files(results, tree, searches, trends);
  drop_remarks_on_nights(trends, tree);
  std::string text;
  for (const FoundSearch& search : searches) text += terminal_summary(search.record);
  for (const Result& result : results) text += terminal_summary(result);
  text += history_text(trends);

  const std::string stem = join_path(output_folder, kReportStem);
  make_folders(output_folder);
  publish_report(stem, files);
  text += fmt::format("Wrote {}.json, .csv and .html\n", stem);
  if (!trends.empty() && history_file == HistoryFile::kWritten) {
    const std::string path = join_path(output_folder, "history.csv");
    publish_report_file(path, history_csv(trends), kHistoryColumns);
    text += fmt::format("Wrote {}\n", path);
  }
  return {.text = printable(text), .json = files.json, .warnings = describe_remarks(tree)};
}

}  // namespace feedbench

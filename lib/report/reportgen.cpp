#include <fmt/core.h>
#include <filesystem>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "report/report.hpp"
#include "report_page.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// Quoted, and with a mark in front of what a spreadsheet would take for a formula.
std::string csv_text(const std::string& text) {
  std::string out = !text.empty() && contains("=+-@\t\r", trim(text).substr(0, 1)) ? "\"'" : "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  return out + "\"";
}

/// The figures that have a column in every report, under MLPerf's names.
constexpr std::array kFixedFigures{kAuFigure, kSampleRateFigure, kDerivedRateFigure, kSaveRateFigure,
                                   kLoadRateFigure};

/// The keys of other kinds' headline figures, which get a column each at the end.
Strings further_figures(const std::vector<Result>& results) {
  Strings taken(kFixedFigures.begin(), kFixedFigures.end());
  taken.emplace_back(kCheckpointSizeFigure);
  Strings keys;
  for (const Result& result : results) {
    for (const Figure& figure : result.figures) {
      if (!figure.label.empty() && !has(taken, figure.key) && !has(keys, figure.key))
        keys.push_back(figure.key);
    }
  }
  return keys;
}

std::string csv_row(size_t number, const Result& result, const StoredRun& run, const Strings& further) {
  const Summary& summary = run.summary;
  const auto cell = [&](std::string_view key) {
    const auto value = value_of(summary.figures, key);
    return value ? fmt::format("{}", *value) : "";
  };
  Strings cells{std::to_string(number),
                csv_text(run.name),
                csv_text(run.model()),
                csv_text(run.accelerator()),
                std::to_string(summary.ranks),
                std::to_string(summary.host_count),
                run.dataset.files > 0 ? std::to_string(run.dataset.files) : "",
                result.rules.edition,
                result.rules.division,
                summary.goal ? fmt::format("{}", summary.met_goal) : ""};
  for (const char* key : kFixedFigures) cells.push_back(cell(key));
  cells.push_back(csv_text(summary.verdict.bottleneck));
  cells.push_back(csv_text(summary.hosts.empty() ? "" : summary.hosts.front().hostname));
  for (const auto& key : further) cells.push_back(cell(key));
  return join(cells, ",") + "\r\n";
}

std::string csv_of(const std::vector<Result>& results) {
  const Strings further = further_figures(results);
  std::string out =
      "result,run,model,accelerator,num_accelerators,num_hosts,num_files_train,edition,division,met_au_"
      "target,"
      "au_percentage,samples_per_second,MB_per_second,save_GB_per_second,load_GB_per_second,bottleneck,first_"
      "host";
  for (const auto& key : further) out += "," + csv_text(key);
  out += "\r\n";
  for (size_t index = 0; index < results.size(); ++index) {
    for (const StoredRun& run : results[index].runs) out += csv_row(index + 1, results[index], run, further);
  }
  return out;
}

std::string lines_of(const Result& result) {
  Strings figures;
  for (const Headline& figure : result.headline())
    figures.push_back(fmt::format("{}: {}", figure.label, figure.text));
  std::string out = fmt::format("{}: {}\n  {}\n", result.title(), result.progress(), join(figures, "   "));
  if (result.rules.claimed) {
    out += fmt::format("  {}\n", result.standing());
    for (const RuleCheck& check : result.rules.checks) {
      if (check.passed == true) continue;
      out += fmt::format("    {}: {}{}\n", check.name, check.passed ? "" : "unknown, since ", check.detail);
    }
  }
  for (const auto& warning : result.warnings()) out += fmt::format("  Warning: {}\n", warning);
  return out;
}

}  // namespace

ReportFiles report_files(const std::vector<Result>& results, StoredTree& tree) {
  std::vector<SearchRecord> searches;
  for (const auto& [name, path] : tree.searches) {
    try {
      searches.push_back(read_search(path));
    } catch (const Error& error) {
      tree.left_out.push_back({.name = name, .reason = error.cause});
    }
  }
  return {.json = text_of(report_json(results, tree)),
          .csv = csv_of(results),
          .html = report_page(results, tree, searches)};
}

Printed write_report(const Registry& registry, const std::string& results, const std::string& edition,
                     const std::string& output_folder, const std::string& series) {
  StoredTree tree = read_tree(registry, results);
  const std::vector<Result> found =
      results_of(registry, tree, results, {.edition = edition, .series = series});
  const ReportFiles files = report_files(found, tree);
  Printed printed{.json = files.json, .warnings = remarks_on(tree)};
  for (const Result& result : found) printed.text += lines_of(result);

  const std::string stem = join_path(output_folder, "mlperf_storage_report");
  make_folders(output_folder);
  // A report of another program's cannot be made again.
  const auto publish = [&](const char* ending, const std::string& text, std::string_view mark) {
    const std::string path = stem + ending;
    if (std::filesystem::is_symlink(path) || !stored_file_contains(path, mark)) keep_earlier(path);
    publish_file(path, text);
  };
  // A table has no mark of its own, and counts as ours only beside our JSON.
  if (!stored_file_contains(stem + ".json", "\"feedbench\"")) keep_earlier(stem + ".csv");
  publish(".json", files.json, "\"feedbench\"");
  publish(".csv", files.csv, std::string_view(files.csv).substr(0, files.csv.find(',') + 1));
  publish(".html", files.html, "Made by feedbench");
  printed.text += fmt::format("Wrote {}.json, .csv and .html\n", stem);
  return printed;
}

}  // namespace feedbench

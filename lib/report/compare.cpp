// The command `compare`: reads each system's results, and shows the comparison as text, JSON and a page.

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "comparison.hpp"
#include "report/html.hpp"
#include "report/report.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// Everything that `compare` shows.
struct Comparison {
  Strings folders;
  std::vector<Result> systems;  ///< The leading result of each folder.
  Strings warnings;
  bool same_work = true;
  std::vector<SettingDifference> differences;
};

Result read_leading_result(const Registry& registry, const std::string& folder, Strings& warnings) {
  StoredTree tree = read_tree(registry, folder);
  std::vector<Result> results = group_into_results(registry, tree, folder, {});
  Result& leading = results.front();
  if (results.size() > 1)
    warnings.push_back(
        fmt::format("{} holds {} results; this is {}", folder, results.size(), leading.title()));
  for (const auto& remark : describe_remarks(tree)) warnings.push_back(fmt::format("{}: {}", folder, remark));
  for (const auto& warning : leading.warnings()) warnings.push_back(fmt::format("{}: {}", folder, warning));
  return std::move(leading);
}

Comparison compare_folders(const Registry& registry, const Strings& folders) {
  Comparison comparison{.folders = folders};
  for (const auto& folder : folders) {
    Result result = read_leading_result(registry, folder, comparison.warnings);
    comparison.systems.push_back(std::move(result));
  }
  const Strings unequal_work = work_differences(comparison.systems);
  comparison.same_work = unequal_work.empty();
  if (!comparison.same_work) {
    comparison.warnings.push_back("these systems did not do the same work: they differ in " +
                                  join(unequal_work, ", "));
  }
  comparison.differences = setting_differences(registry, comparison.systems);
  return comparison;
}

/// A table with a heading, and a row for each setting that differs.
std::vector<Strings> difference_rows(const Comparison& comparison) {
  const auto make_row = [](const std::string& label, const Strings& cells) {
    Strings row{label};
    row.insert(row.end(), cells.begin(), cells.end());
    return row;
  };
  std::vector<Strings> rows{make_row("What differs", comparison.folders)};
  for (const SettingDifference& difference : comparison.differences)
    rows.push_back(make_row(difference.name, difference.effective));
  return rows;
}

Json comparison_json(const Comparison& comparison) {
  Json json{{"systems", Json::array()}, {"differences", Json::object()}, {"values", Json::object()}};
  for (size_t i = 0; i < comparison.systems.size(); ++i) {
    Json system = result_json(comparison.systems[i]);
    system["folder"] = comparison.folders[i];
    json["systems"].push_back(std::move(system));
  }
  for (const SettingDifference& difference : comparison.differences) {
    json["differences"][difference.name] = difference.stated;
    json["values"][difference.name] = difference.effective;
  }
  json["same_work"] = comparison.same_work;
  json["warnings"] = comparison.warnings;
  return json;
}

std::string comparison_page(const Comparison& comparison) {
  constexpr auto kWide = html::CardWidth::kWholeRow;
  std::string body = html::element("h2", join(comparison.folders, " against "));
  for (const auto& warning : comparison.warnings) body += html::warning(warning);
  const std::string note = note_on_compute_bound_systems(comparison.systems);
  if (!note.empty()) body += html::element("p", note);
  body += "<div class=\"grid\">";
  body += html::card("Throughput", rate_bars_html(comparison.folders, comparison.systems), kWide);
  body += html::card("Figures, ± the deviation between runs",
                     html::text_table(figure_rows(comparison.folders, comparison.systems)), kWide);
  body += html::card("Settings and tuning", html::text_table(difference_rows(comparison)), kWide);
  body += "</div>";
  return html::page("Storage benchmark comparison", body);
}

std::string comparison_text(const Comparison& comparison) {
  std::string text = format_table(figure_rows(comparison.folders, comparison.systems)) + "\n";
  const std::string note = note_on_compute_bound_systems(comparison.systems);
  if (!note.empty()) text += note + "\n\n";
  if (!comparison.differences.empty()) text += format_table(difference_rows(comparison)) + "\n";
  return text;
}

}  // namespace

Printed write_comparison(const Registry& registry, const Strings& folders, const std::string& output_folder) {
  const Comparison comparison = compare_folders(registry, folders);
  const std::string path = join_path(output_folder, "comparison.html");
  make_folders(output_folder);
  // A page that feedbench did not write is kept under another name.
  if (!stored_file_contains(path, html::kSignature)) keep_earlier(path);
  publish_file(path, comparison_page(comparison));
  return {.text = comparison_text(comparison) + fmt::format("Wrote {}\n", path),
          .json = text_of(comparison_json(comparison)),
          .warnings = comparison.warnings};
}

}  // namespace feedbench

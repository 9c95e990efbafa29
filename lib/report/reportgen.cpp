#include <fmt/core.h>

#include "base/files.hpp"
#include "base/version.hpp"
#include "report/report.hpp"
#include "report_page.hpp"

namespace feedbench {
namespace {

constexpr int kSchemaVersion = 1;

/// Quoted, and with a mark in front of what a spreadsheet would take for a formula.
std::string csv_text(const std::string& text) {
  std::string out = !text.empty() && contains("=+-@\t\r", trim(text).substr(0, 1)) ? "\"'" : "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  return out + "\"";
}

std::string csv_of(const std::vector<Result>& results) {
  std::string out =
      "result,run,model,accelerator,num_accelerators,num_hosts,num_files_train,edition,division,met_au_"
      "target,au_percentage,samples_per_second,"
      "MB_per_second,save_GB_per_second,load_GB_per_second,bottleneck,first_host\r\n";
  for (size_t index = 0; index < results.size(); ++index) {
    for (const StoredRun& run : results[index].runs) {
      const auto trained = [&](const auto& value) { return run.trains() ? fmt::format("{}", value) : ""; };
      const auto rate = [](const std::optional<Transfers>& phase) {
        return phase ? fmt::format("{}", phase->gib_per_second) : "";
      };
      out +=
          join({std::to_string(index + 1), csv_text(run.name), csv_text(run.model()),
                csv_text(run.accelerator()), std::to_string(run.clients.accelerators),
                std::to_string(run.hosts), trained(run.files), results[index].rules.edition,
                results[index].rules.division, trained(run.met_target), trained(run.au_mean),
                trained(run.samples_per_second), trained(run.mib_per_second), rate(run.saves),
                rate(run.loads), csv_text(run.text("/bottleneck")),
                csv_text(run.list("/hosts").empty() ? "" : member_text(run.list("/hosts")[0], "hostname"))},
               ",") +
          "\r\n";
    }
  }
  return out;
}

std::string lines_of(const Result& result) {
  Strings figures;
  for (const auto& [label, value] : result.headline()) figures.push_back(fmt::format("{}: {}", label, value));
  std::string out = fmt::format("{}: {}\n  {}\n  {}\n", result.title(), result.progress(),
                                join(figures, "   "), standing(result));
  for (const RuleCheck& check : result.rules.checks) {
    if (check.passed != true) out += fmt::format("    {}: {}\n", check.name, check.detail);
  }
  for (const auto& warning : result.warnings()) out += fmt::format("  Warning: {}\n", warning);
  return out;
}

}  // namespace

std::string standing(const Result& result) {
  if (!result.counts()) return fmt::format("Does not meet the {} rules", result.rules.edition);
  return fmt::format("Meets the {} rules, in the {} division", result.rules.edition, result.rules.division);
}

Json report_json(const std::vector<Result>& results, const StoredTree& tree) {
  Json json = published_json(results.front());
  // Scripts read these keys as a result that passed.
  if (!results.front().first().met_target)
    json = {{"overall", {{"num_benchmark_runs", 0}}}, {"runs", Json::object()}};
  Json own{{"schema_version", kSchemaVersion},
           {"version", version()},
           {"results", Json::array()},
           {"left_out", Json::array()}};
  for (const Result& result : results) own["results"].push_back(result_json(result));
  for (const auto& [name, reason] : tree.left_out)
    own["left_out"].push_back({{"run", name}, {"reason", reason}});
  json["feedbench"] = own;
  return json;
}

Printed write_report(const std::string& results, const std::string& edition,
                     const std::string& output_folder) {
  StoredTree tree = read_tree(results);
  const std::vector<Result> found = results_of(tree, results, edition);
  Printed printed{.json = text_of(report_json(found, tree))};
  std::vector<Json> searches;
  for (const auto& path : tree.searches) searches.push_back(read_json(path));
  for (const auto& [name, reason] : tree.left_out)
    printed.warnings.push_back(fmt::format("{} is left out: {}", name, reason));
  for (const Result& result : found) printed.text += lines_of(result);

  const std::string stem = join_path(output_folder, "mlperf_storage_report");
  make_folders(output_folder);
  // A report of another program's cannot be made again.
  if (!contains(read_file(stem + ".json", kGiB).value_or(""), "\"feedbench\"")) {
    for (const char* ending : {".json", ".csv", ".html"}) keep_earlier(stem + ending);
  }
  publish_file(stem + ".json", printed.json);
  publish_file(stem + ".csv", csv_of(found));
  publish_file(stem + ".html", report_page(found, tree, searches));
  printed.text += fmt::format("Wrote {}.json, .csv and .html\n", stem);
  return printed;
}

}  // namespace feedbench

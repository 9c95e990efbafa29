#include <fmt/core.h>

#include <set>

#include "base/files.hpp"
#include "html.hpp"
#include "report/report.hpp"
#include "report_page.hpp"

namespace feedbench {
namespace {

using Facts = std::map<std::string, std::string>;

/// The clients' tuning, with the distinct values over all hosts.
Facts tuning_of(const StoredRun& run) {
  Facts tuning;
  for (const auto& [label, path] : {std::pair("kernel", "kernel"),
                                    {"file system", "file_system/type"},
                                    {"mount options", "file_system/options"},
                                    {"read-ahead, KiB", "file_system/read_ahead_kib"},
                                    {"cache clearing", "cache_clearing"},
                                    {"served from cache", "served_from_cache"}}) {
    std::set<std::string> values;
    for (const Json& host : run.list("/hosts")) values.insert(member_text(host, path));
    tuning[label] = values.empty() ? "unknown" : join(Strings(values.begin(), values.end()), "; ");
  }
  std::set<std::string> speeds;
  for (const Json& host : run.list("/hosts")) {
    for (const Json& link : member_list(host, "links"))
      speeds.insert(member_text(link, "megabits_per_second"));
  }
  tuning["links, Mbit/s"] = speeds.empty() ? "unknown" : join(Strings(speeds.begin(), speeds.end()), "; ");
  tuning["client memory, GiB"] = fmt::format("{:.0f}", run.clients.memory_gib);
  return tuning;
}

/// One row for each name whose value is not the same in all.
std::vector<Strings> differences(const std::vector<Facts>& systems) {
  std::set<std::string> names;
  for (const Facts& facts : systems) {
    for (const auto& entry : facts) names.insert(entry.first);
  }
  std::vector<Strings> rows;
  for (const auto& name : names) {
    Strings row{name};
    for (const Facts& facts : systems) row.push_back(facts.contains(name) ? facts.at(name) : "default");
    if (!is_incidental(name) && std::set(row.begin() + 1, row.end()).size() > 1) rows.push_back(row);
  }
  return rows;
}

/// What a system was asked to do, as opposed to how it was tuned for it.
Facts work_of(const StoredRun& run, bool with_keys) {
  Facts work{{"workload", run.workload},
             {"accelerators", std::to_string(run.clients.accelerators)},
             {"files", std::to_string(run.files)}};
  work["simulated storage"] = run.text("/simulated") == "true" ? "yes" : "no";
  const Strings tuning = find_edition("v1.0", "").closed;
  for (const auto& [key, value] : with_keys ? run.keys : Facts()) {
    if (!has(tuning, key) && !key.starts_with("storage.") && key != "reader.odirect" &&
        key != "reader.io_depth")
      work[key] = value;
  }
  return work;
}

Spread lead_of(const Result& result) {
  return result.first().trains()
             ? result.mib_per_second
             : Spread{result.saves.value_or(result.loads.value_or(Transfers())).gib_per_second * 1024, 0};
}

std::string against_first(const Result& result, const Result& first) {
  const Spread own = lead_of(result);
  const Spread other = lead_of(first);
  if (other.mean == 0) return {};
  if (&result == &first) return "1";
  const char* doubt =
      std::min(result.runs.size(), first.runs.size()) < 2 || !result.first().trains() ? ", spread unknown"
      : std::abs(own.mean - other.mean) <= 2 * std::hypot(own.stdev, other.stdev)     ? ", within the spread"
                                                                                      : "";
  return fmt::format("{:.3f}{}", own.mean / other.mean, doubt);
}

std::vector<Strings> figure_rows(const Strings& heading, const std::vector<Result>& systems) {
  std::vector<Strings> rows{heading};
  for (size_t column = 1; column <= systems.size(); ++column) {
    const Result& result = systems[column - 1];
    std::vector<std::pair<std::string, std::string>> cells{{"Result", result.title()},
                                                           {"Runs", result.progress()}};
    for (const auto& figure : result.headline()) cells.push_back(figure);
    cells.insert(cells.end(), {{"Against the first", against_first(result, systems[0])},
                               {"Bottleneck", result.runs.back().text("/bottleneck")},
                               {"Rules", standing(result)}});
    for (const auto& [label, value] : cells) {
      auto row = std::ranges::find(rows, label, [](const Strings& cells_of) { return cells_of[0]; });
      if (row == rows.end()) row = rows.insert(row, {label});
      row->resize(heading.size());
      (*row)[column] = value;
    }
  }
  return rows;
}

std::string bars(const Strings& names, const std::vector<Result>& systems) {
  double most = 0;
  for (const Result& result : systems) most = std::max(most, lead_of(result).mean);
  std::vector<Strings> rows{{"System", "MiB/s"}};
  for (size_t i = 0; i < systems.size(); ++i)
    rows.push_back({escape(names[i]),
                    bar(fmt::format("{:.1f}", lead_of(systems[i]).mean), lead_of(systems[i]).mean / most)});
  return table(rows);
}

}  // namespace

Printed write_comparison(const Strings& folders, const std::string& output_folder) {
  Printed printed;
  std::vector<Result> systems;
  Json json{{"systems", Json::array()}, {"differences", Json::object()}};
  for (const auto& folder : folders) {
    StoredTree tree = read_tree(folder);
    std::vector<Result> results = results_of(tree, folder, "");
    if (results.size() > 1)
      printed.warnings.push_back(
          fmt::format("{} holds {} results; this is {}", folder, results.size(), results[0].title()));
    for (const auto& [name, reason] : tree.left_out)
      printed.warnings.push_back(fmt::format("{}: {} is left out: {}", folder, name, reason));
    for (const auto& warning : results[0].warnings())
      printed.warnings.push_back(fmt::format("{}: {}", folder, warning));
    json["systems"].push_back(result_json(results[0]));
    json["systems"].back()["folder"] = folder;
    systems.push_back(std::move(results[0]));
  }
  const bool with_keys =
      std::ranges::all_of(systems, [](const Result& result) { return result.first().settings.has_value(); });
  std::vector<Facts> work;
  std::vector<Facts> settings;
  for (const Result& result : systems) {
    work.push_back(work_of(result.first(), with_keys));
    settings.push_back(tuning_of(result.first()));
    settings.back().insert(result.first().keys.begin(), result.first().keys.end());
  }
  Strings unlike;
  for (const Strings& row : differences(work)) unlike.push_back(row[0]);
  if (!unlike.empty())
    printed.warnings.push_back("these systems did not do the same work: they differ in " +
                               join(unlike, ", "));

  Strings heading{""};
  heading.insert(heading.end(), folders.begin(), folders.end());
  std::vector<Strings> differing = differences(settings);
  for (const Strings& row : differing) json["differences"][row[0]] = Strings(row.begin() + 1, row.end());
  differing.insert(differing.begin(), heading)->front() = "What differs";
  json.update({{"same_work", unlike.empty()}, {"warnings", printed.warnings}});
  const std::vector<Strings> figures = figure_rows(heading, systems);

  std::string body = element("h2", join(folders, " against "));
  for (const auto& warning : printed.warnings)
    body += "<p>" + element("span", "Warning: ", "bad") + escape(warning) + "</p>";
  body += "<div class=\"grid\">" + card("Throughput", bars(folders, systems), true) +
          card("Figures, ± the deviation between runs", text_table(figures), true) +
          card("Settings and tuning", text_table(differing), true) + "</div>";
  const std::string path = join_path(output_folder, "comparison.html");
  make_folders(output_folder);
  if (!contains(read_file(path).value_or(""), "Made by feedbench")) keep_earlier(path);
  publish_file(path, page("Storage benchmark comparison", body));
  printed.text = fmt::format("{}\n{}Wrote {}\n", format_table(figures),
                             differing.size() > 1 ? format_table(differing) + "\n" : "", path);
  printed.json = text_of(json);
  return printed;
}

}  // namespace feedbench

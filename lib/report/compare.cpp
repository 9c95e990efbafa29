#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/files.hpp"
#include "base/json.hpp"
#include "html.hpp"
#include "mlperf/division.hpp"
#include "report/report.hpp"
#include "report/result.hpp"

namespace feedbench {
namespace {

using Facts = std::map<std::string, std::string>;

template <class T>
std::string text_or_unknown(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : "unknown";
}

/// The clients' tuning, with the distinct values over all hosts.
Facts tuning_of(const StoredRun& run) {
  std::map<std::string, std::set<std::string>> seen{
      {"kernel", {}},         {"file system", {}},       {"mount options", {}}, {"read-ahead, KiB", {}},
      {"cache clearing", {}}, {"served from cache", {}}, {"links, Mbit/s", {}}};
  for (const HostSummary& host : run.summary.hosts) {
    seen.at("kernel").insert(host.kernel);
    seen.at("file system").insert(host.mount.type);
    seen.at("mount options").insert(host.mount.options);
    seen.at("read-ahead, KiB").insert(text_or_unknown(host.mount.read_ahead_kib));
    seen.at("cache clearing").insert(host.use.cache_clearing);
    seen.at("served from cache").insert(text_or_unknown(host.served_from_cache));
    for (const Link& link : host.links) seen.at("links, Mbit/s").insert(text_or_unknown(link.megabits));
  }
  Facts tuning;
  for (const auto& [label, values] : seen)
    tuning[label] = values.empty() ? "unknown" : join(Strings(values.begin(), values.end()), "; ");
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
             {"files", std::to_string(run.dataset.files)}};
  work["simulated storage"] = run.summary.simulated ? "yes" : "no";
  const Strings tuning = find_edition("v1.0", "").closed;
  for (const auto& [key, value] : with_keys ? run.keys : Facts()) {
    if (!has(tuning, key) && !key.starts_with("storage.") && key != "reader.odirect" &&
        key != "reader.io_depth")
      work[key] = value;
  }
  return work;
}

/// The figure by which all systems are set against the first, as this result has it. Null when it lacks it.
const Figure* rate_of(const Result& result, const Result& first) {
  return find_figure(result.figures, first.first().summary.rate_figure);
}

std::string against_first(const Result& result, const Result& first) {
  const Figure* own = rate_of(result, first);
  const Figure* other = rate_of(first, first);
  if (own == nullptr || other == nullptr || other->value == 0) return {};
  if (&result == &first) return "1";
  std::string ratio = fmt::format("{:.3f}", own->value / other->value);
  if (!result.deviations.contains(own->key) || !first.deviations.contains(own->key))
    return ratio + ", spread unknown";
  const double spread = 2 * std::hypot(result.deviations.at(own->key), first.deviations.at(own->key));
  return std::abs(own->value - other->value) <= spread ? ratio + ", within the spread" : ratio;
}

std::vector<Strings> figure_rows(const Strings& heading, const std::vector<Result>& systems) {
  std::vector<Strings> rows{heading};
  for (size_t column = 1; column <= systems.size(); ++column) {
    const Result& result = systems[column - 1];
    std::vector<std::pair<std::string, std::string>> cells{{"Result", result.title()},
                                                           {"Runs", result.progress()}};
    for (const auto& figure : result.headline()) cells.push_back(figure);
    cells.insert(cells.end(), {{"Against the first", against_first(result, systems[0])},
                               {"Bottleneck", result.runs.back().summary.verdict.bottleneck},
                               {"Rules", result.standing()}});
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
  const Figure* first = rate_of(systems.front(), systems.front());
  if (first == nullptr) return {};
  double most = 0;
  for (const Result& result : systems)
    most = std::max(most, value_of(result.figures, first->key).value_or(0));
  std::vector<Strings> rows{{"System", escape(first->label.empty() ? first->unit : first->label)}};
  for (size_t i = 0; i < systems.size(); ++i) {
    const auto value = value_of(systems[i].figures, first->key);
    rows.push_back(
        {escape(names[i]), value ? bar(fmt::format("{:.{}f}", *value, first->decimals), *value / most) : ""});
  }
  return table(rows);
}

}  // namespace

Printed write_comparison(const Registry& registry, const Strings& folders, const std::string& output_folder) {
  Printed printed;
  std::vector<Result> systems;
  Json json{{"systems", Json::array()}, {"differences", Json::object()}};
  for (const auto& folder : folders) {
    StoredTree tree = read_tree(registry, folder);
    std::vector<Result> results = results_of(registry, tree, folder, "");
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
  differing.insert(differing.begin(), heading);
  differing.front().front() = "What differs";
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

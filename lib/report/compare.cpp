#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "html.hpp"
#include "mlperf/division.hpp"
#include "report/report.hpp"
#include "report/result.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

template <class T>
std::string text_or_unknown(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : "unknown";
}

std::string join_distinct(std::set<std::string> values) {
  values.erase("");
  return values.empty() ? "unknown" : join(Strings(values.begin(), values.end()), "; ");
}

/// The clients' tuning, with the distinct values over all hosts and runs.
Facts tuning_of(const Result& result) {
  std::map<std::string, std::set<std::string>> seen{
      {"kernel", {}},          {"file system", {}},    {"mount source", {}},      {"mount options", {}},
      {"read-ahead, KiB", {}}, {"cache clearing", {}}, {"served from cache", {}}, {"links, Mbit/s", {}}};
  for (const StoredRun& run : result.runs) {
    for (const HostSummary& host : run.summary.hosts) {
      seen.at("kernel").insert(host.kernel);
      seen.at("file system").insert(host.mount.type);
      seen.at("mount source").insert(host.mount.source);
      seen.at("mount options").insert(host.mount.options);
      seen.at("read-ahead, KiB").insert(text_or_unknown(host.mount.read_ahead_kib));
      seen.at("cache clearing").insert(host.use.cache_clearing);
      seen.at("served from cache").insert(text_or_unknown(host.served_from_cache));
      for (const Link& link : host.links) seen.at("links, Mbit/s").insert(text_or_unknown(link.megabits));
    }
    seen["client memory, GiB"].insert(fmt::format("{:.0f}", run.clients.memory_gib));
  }
  Facts tuning;
  for (const auto& [label, values] : seen) tuning[label] = join_distinct(values);
  return tuning;
}

/// One row for each name whose value is not the same in all. "default" stands where a system lacks the name.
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

/// A row of differences with the value that each system ran with. A key's default is not what a built-in
/// workload sets, so the word would mislead.
Strings with_values(const Registry& registry, Strings row, const std::vector<Result>& systems) {
  const Key* key = registry.keys().find(row.front());
  for (size_t i = 0; i < systems.size(); ++i) {
    const StoredRun& run = systems[i].first();
    if (run.keys.contains(row.front()) || row[i + 1] != "default") continue;
    if (key == nullptr || !run.settings) {
      row[i + 1] = "unknown";
    } else {
      row[i + 1] = key->fallback.empty() ? "not set" : key->fallback;
    }
  }
  return row;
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

/// The key of the figure by which all systems are set against the first. Where one has only a derived rate of
/// training, all are compared by theirs.
std::string shared_rate_key(const std::vector<Result>& systems) {
  const std::string& first = systems.front().first().summary.rate_figure;
  const bool any_is_derived = std::ranges::any_of(
      systems, [](const Result& result) { return result.first().summary.rate_figure == kDerivedRateFigure; });
  const bool first_trains = find_figure(systems.front().figures, kDerivedRateFigure) != nullptr;
  return any_is_derived && first_trains ? kDerivedRateFigure : first;
}

/// What all systems are set against.
struct Baseline {
  explicit Baseline(const std::vector<Result>& systems)
      : first(systems.front()), key(shared_rate_key(systems)) {}

  /// Null when the result lacks it, or is of another kind, whose figure of that key means something else.
  [[nodiscard]] const Figure* rate_of(const Result& result) const {
    const bool same_kind = result.first().summary.kind == first.first().summary.kind;
    return same_kind || key != kReadRateFigure ? find_figure(result.figures, key) : nullptr;
  }

  const Result& first;
  std::string key;
};

std::string against_first(const Result& result, const Baseline& baseline) {
  const Result& first = baseline.first;
  const Figure* own = baseline.rate_of(result);
  const Figure* other = baseline.rate_of(first);
  if (own == nullptr || other == nullptr || other->value == 0) return {};
  if (&result == &first) return "1";
  std::string ratio = fmt::format("{:.3f}", own->value / other->value);
  if (!result.deviations.contains(own->key) || !first.deviations.contains(own->key))
    return ratio + ", spread unknown";
  const double spread = 2 * std::hypot(result.deviations.at(own->key), first.deviations.at(own->key));
  return std::abs(own->value - other->value) <= spread ? ratio + ", within the spread" : ratio;
}

std::string bottlenecks_of(const Result& result) {
  std::set<std::string> seen;
  for (const StoredRun& run : result.runs) {
    if (!run.summary.verdict.finding.empty()) seen.insert(run.summary.verdict.bottleneck);
  }
  return join_distinct(seen);
}

std::vector<Strings> figure_rows(const Strings& heading, const std::vector<Result>& systems) {
  const Baseline baseline(systems);
  const Figure* rate = baseline.rate_of(systems.front());
  const bool by_derived = rate != nullptr && rate->origin == Figure::Origin::kDerived;
  std::vector<Strings> rows{heading};
  for (size_t column = 1; column <= systems.size(); ++column) {
    const Result& result = systems[column - 1];
    std::vector<std::pair<std::string, std::string>> cells{{"Result", result.title()},
                                                           {"Runs", result.progress()}};
    for (const Headline& figure : result.headline()) cells.emplace_back(figure.label, figure.text);
    cells.emplace_back(by_derived ? "Against the first, derived" : "Against the first",
                       against_first(result, baseline));
    cells.emplace_back("Bottleneck", bottlenecks_of(result));
    if (result.rules.claimed) cells.emplace_back("Rules", result.standing());
    for (const auto& [label, value] : cells) {
      auto row = std::ranges::find(rows, label, [](const Strings& cells_of) { return cells_of[0]; });
      if (row == rows.end()) row = rows.insert(row, {label});
      row->resize(heading.size());
      (*row)[column] = value;
    }
  }
  return rows;
}

/// Empty unless the compute time, and not the storage, has set the rate of two systems or more.
std::string note_on_fed_systems(const std::vector<Result>& systems) {
  const auto was_fed = [](const Result& result) {
    return result.met_goal() && find_figure(result.figures, kAuFigure) != nullptr &&
           result.first().summary.goal;
  };
  if (std::ranges::count_if(systems, was_fed) < 2) return {};
  return "Systems that meet the AU target read only as fast as their accelerators ask, so the ratio between "
         "them does not show which storage is faster. `feedbench find-max` does.";
}

std::string bars(const Strings& names, const std::vector<Result>& systems) {
  const Baseline baseline(systems);
  const Figure* first = baseline.rate_of(systems.front());
  if (first == nullptr) return {};
  double most = 0;
  for (const Result& result : systems) {
    if (const Figure* rate = baseline.rate_of(result)) most = std::max(most, rate->value);
  }
  std::vector<Strings> rows{{"System", escape(label_of(*first))}};
  for (size_t i = 0; i < systems.size(); ++i) {
    const Figure* rate = baseline.rate_of(systems[i]);
    rows.push_back({escape(names[i]),
                    rate == nullptr
                        ? ""
                        : bar(fmt::format("{:.{}f}", rate->value, first->decimals), rate->value / most)});
  }
  return table(rows);
}

}  // namespace

Printed write_comparison(const Registry& registry, const Strings& folders, const std::string& output_folder) {
  Printed printed;
  std::vector<Result> systems;
  Json json{{"systems", Json::array()}, {"differences", Json::object()}, {"values", Json::object()}};
  for (const auto& folder : folders) {
    StoredTree tree = read_tree(registry, folder);
    std::vector<Result> results = results_of(registry, tree, folder, {});
    if (results.size() > 1)
      printed.warnings.push_back(
          fmt::format("{} holds {} results; this is {}", folder, results.size(), results[0].title()));
    for (const auto& remark : remarks_on(tree))
      printed.warnings.push_back(fmt::format("{}: {}", folder, remark));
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
    settings.push_back(tuning_of(result));
    settings.back().insert(result.first().keys.begin(), result.first().keys.end());
  }
  Strings unlike;
  for (const Strings& row : differences(work)) unlike.push_back(row[0]);
  if (!unlike.empty())
    printed.warnings.push_back("these systems did not do the same work: they differ in " +
                               join(unlike, ", "));

  Strings heading{""};
  heading.insert(heading.end(), folders.begin(), folders.end());
  std::vector<Strings> differing{heading};
  differing.front().front() = "What differs";
  for (const Strings& row : differences(settings)) {
    const Strings values = with_values(registry, row, systems);
    json["differences"][row[0]] = Strings(row.begin() + 1, row.end());
    json["values"][row[0]] = Strings(values.begin() + 1, values.end());
    differing.push_back(values);
  }
  json.update({{"same_work", unlike.empty()}, {"warnings", printed.warnings}});
  const std::vector<Strings> figures = figure_rows(heading, systems);

  std::string body = element("h2", join(folders, " against "));
  for (const auto& warning : printed.warnings)
    body += "<p>" + element("span", "Warning: ", "bad") + escape(warning) + "</p>";
  const std::string note = note_on_fed_systems(systems);
  if (!note.empty()) body += element("p", note);
  body += "<div class=\"grid\">" + card("Throughput", bars(folders, systems), true) +
          card("Figures, ± the deviation between runs", text_table(figures), true) +
          card("Settings and tuning", text_table(differing), true) + "</div>";
  const std::string path = join_path(output_folder, "comparison.html");
  make_folders(output_folder);
  if (!stored_file_contains(path, "Made by feedbench")) keep_earlier(path);
  publish_file(path, page("Storage benchmark comparison", body));
  printed.text = fmt::format("{}\n{}{}Wrote {}\n", format_table(figures), note.empty() ? "" : note + "\n\n",
                             differing.size() > 1 ? format_table(differing) + "\n" : "", path);
  printed.json = text_of(json);
  return printed;
}

}  // namespace feedbench

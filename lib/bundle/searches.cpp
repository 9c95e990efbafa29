#include "searches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/json.hpp"
#include "results/campaign_folder.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// The record's own `folder` is a path on the machine that searched, so the run is found by its name.
StoredRun read_confirming_run(const Registry& registry, const std::string& search_folder, uint64_t load) {
  const std::string name = confirming_run_name(load);
  const std::string folder = join_path(search_folder, name);
  if (!path_exists(folder)) throw failure(fmt::format("its full run {} is missing", name));
  StoredTree tree = read_tree(registry, folder);
  const auto run = std::ranges::find(tree.runs, folder, &StoredRun::folder);
  if (run != tree.runs.end()) return std::move(*run);
  const std::string reason = tree.left_out.empty() ? "it has no summary" : tree.left_out.front().reason;
  throw failure(fmt::format("its full run {} cannot be read: {}", name, reason));
}

bool is_same_figure(double a, double b) {
  constexpr double kTolerance = 1e-9;
  return std::abs(a - b) <= kTolerance * std::max(std::abs(a), std::abs(b));
}

/// The keys of find-max.json that one of its full runs contradicts. `stored` is the run's entry in that file.
Strings keys_contradicted_by(const StoredRun& run, const SearchRecord& record, const SearchRun& entry,
                             const Json& stored) {
  const Summary& summary = run.summary;
  const Goal goal = summary.goal.value_or(Goal());
  const auto has_figure = [&](const std::string& key, double value) {
    const std::optional<double> figure = value_of(summary.figures, key);
    return figure && is_same_figure(*figure, value);
  };
  // The record does not say which of the run's rates it has.
  const auto has_rate = [&](double rate) {
    return record.rate_unit.empty() || std::ranges::any_of(summary.figures, [&](const Figure& figure) {
             return figure.unit == record.rate_unit && is_same_figure(figure.value, rate);
           });
  };
  const std::vector<std::pair<const char*, bool>> agreements{
      {"workload", record.workload == run.workload},
      {"labels", record.labels == summary.labels},
      {"hosts", record.hosts == summary.host_count},
      {"simulated", record.simulated == summary.simulated},
      {"goal", record.goal.label == goal.label && is_same_figure(record.goal.threshold, goal.threshold)},
      {"accelerators", entry.ranks == summary.ranks},
      {"load", record.goal.load.noun != run.kind->rank_noun || entry.load == summary.ranks},
      {"passed", entry.passed == summary.met_goal},
      {"goal_value", has_figure(goal.figure, entry.goal_value)},
      {"rate", has_rate(entry.rate)},
      {"au_percentage",
       !stored.contains("au_percentage") || has_figure(kAuFigure, member_number(stored, "au_percentage"))},
      {"MB_per_second", is_same_figure(member_number(stored, "MB_per_second", entry.rate), entry.rate)}};
  Strings keys;
  for (const auto& [key, agrees] : agreements) {
    if (!agrees) keys.emplace_back(key);
  }
  return keys;
}

/// The probes, and then the full runs.
std::vector<SearchRun> all_entries(const SearchRecord& record) {
  std::vector<SearchRun> entries = record.trials;
  entries.insert(entries.end(), record.confirmations.begin(), record.confirmations.end());
  return entries;
}

/// What the record says that does not follow from its own probes and full runs.
Strings faults_in_answer(const SearchRecord& record, const Maximum& maximum) {
  Strings faults;
  const auto passed = std::ranges::find(record.confirmations, true, &SearchRun::passed);
  const SearchRun confirmed = passed == record.confirmations.end() ? SearchRun() : *passed;
  if (confirmed.load != maximum.load || confirmed.ranks != maximum.ranks)
    faults.push_back(fmt::format("its answer is not the {} that its full runs confirm", confirmed.load));

  const std::vector<SearchRun> entries = all_entries(record);
  const bool has_failed_above = std::ranges::any_of(
      entries, [&](const SearchRun& entry) { return !entry.passed && entry.load > maximum.load; });
  if (record.verdict && !has_failed_above)
    faults.emplace_back("it has a verdict on a higher load, but no such load has failed");
  for (const SearchRun& entry : entries) {
    if (entry.passed && record.goal.margin(entry.goal_value) < 0)
      faults.push_back(fmt::format("it has a pass at {} with {} {}", entry.load, record.goal.label,
                                   record.goal.show(entry.goal_value)));
  }
  if (!record.ceiling) return faults;
  const Ceiling& ceiling = *record.ceiling;
  const bool was_measured = std::ranges::any_of(record.flat_out_trials, [&](const Ceiling& trial) {
    return trial.mib_per_second == ceiling.mib_per_second && trial.accelerators == ceiling.accelerators;
  });
  if (!was_measured) faults.emplace_back("its ceiling is that of none of its flat-out probes");
  return faults;
}

/// The first probe or full run for which the log has no line, in the order in which they ran. Another version
/// may have worded the log, so only the load, the figure and the outcome are looked for.
Strings faults_in_search_log(const SearchRecord& record, const std::string& log) {
  const Strings lines = split(log, "\n");
  auto unread = lines.begin();
  const auto take_line_with = [&](const Strings& parts) {
    unread = std::find_if(unread, lines.end(), [&](const std::string& line) {
      return std::ranges::all_of(parts, [&](const std::string& part) { return contains(line, part); });
    });
    if (unread == lines.end()) return false;
    ++unread;
    return true;
  };
  for (const Ceiling& trial : record.flat_out_trials) {
    const std::string rate = fmt::format("{:.0f} MiB/s", trial.mib_per_second);
    const bool is_logged = take_line_with({" " + rate, fmt::format(" {:.2f}", trial.accelerators)});
    if (!is_logged) return {fmt::format("{} has no flat-out probe of {}", kLogOfSearch, rate)};
  }
  for (const SearchRun& entry : all_entries(record)) {
    const std::string load = counted(entry.load, record.goal.load.noun);
    const std::string value = record.goal.show(entry.goal_value);
    const char* outcome = entry.passed ? "passes" : "fails";
    const bool is_logged = take_line_with({" " + load, " " + value, outcome});
    if (!is_logged)
      return {fmt::format("{} has no run of {} that {} with {}", kLogOfSearch, load, outcome, value)};
  }
  return {};
}

Strings faults_in_record(const SearchFiles& search) {
  const SearchRecord& record = search.record;
  Strings faults = faults_in_answer(record, search.maximum);
  const Json document = read_json(join_path(search.folder, kSearchFile));
  for (size_t i = 0; i < search.runs.size(); ++i) {
    const Strings keys = keys_contradicted_by(search.runs[i], record, record.confirmations[i],
                                              member_list(document, "confirmations").at(i));
    if (!keys.empty())
      faults.push_back(
          fmt::format("{} differs from {} in {}", kSearchFile, search.runs[i].name, listed(keys, "and")));
  }
  const std::string log = join_path(search.folder, kLogOfSearch);
  if (path_exists(log))
    std::ranges::copy(faults_in_search_log(record, read_stored_file(log)), std::back_inserter(faults));
  return faults;
}

}  // namespace

SearchFiles read_search_files(const Registry& registry, const std::string& folder) {
  SearchFiles search{.folder = folder, .record = read_search(join_path(folder, kSearchFile))};
  const SearchRecord& record = search.record;
  if (!record.maximum) throw failure("the search failed or was stopped before it had an answer");
  search.maximum = *record.maximum;
  // A search steps down after each full run. So no run is read twice, however long the list is.
  if (std::ranges::adjacent_find(record.confirmations, std::less_equal(), &SearchRun::load) !=
      record.confirmations.end())
    throw failure("the loads of its full runs do not fall");
  for (const SearchRun& entry : record.confirmations) {
    search.runs.push_back(read_confirming_run(registry, folder, entry.load));
    search.runs.back().name = confirming_run_name(entry.load);
  }
  return search;
}

std::string search_folder_name(const SearchFiles& search) {
  return safe_folder_name(search.record.workload.empty() ? "unknown" : search.record.workload);
}

void check_search(const Registry& registry, const SearchFiles& search, const std::string& name,
                  BundleCheck& check) {
  for (const StoredRun& run : search.runs) check_run_files(registry, run, name + "/" + run.name, check);
  try {
    for (const auto& fault : faults_in_record(search))
      check.faults.push_back(fmt::format("{}: {}", name, fault));
  } catch (const std::exception& error) {
    check.faults.push_back(fmt::format("{}: {}", name, error.what()));
  }
  const bool has_log = path_exists(join_path(search.folder, kLogOfSearch));
  check.warnings.push_back(
      fmt::format("{}: probes keep no records, so they were only compared with its answer{}", name,
                  has_log ? " and its log" : "; it has no log"));
  if (search.record.simulated) check.warnings.push_back(name + ": the storage is simulated");
}

}  // namespace feedbench

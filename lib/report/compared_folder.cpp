#include "compared_folder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "comparison.hpp"

namespace feedbench {
namespace {

bool is_run_of_search(const StoredRun& run, const FoundSearch& search) {
  return run.is_from_search() && parent_path(run.folder) == parent_path(join_path(search.path, "."));
}

bool is_from_sweep(const Result& result) {
  const std::optional<Campaign>& campaign = result.first().summary.campaign;
  return campaign && campaign->type == Campaign::Type::kSweep;
}

/// The keys of the settings in which two results differ.
std::set<std::string> differing_keys(const Result& one, const Result& other) {
  Facts unshared;
  std::ranges::set_symmetric_difference(one.identity.settings, other.identity.settings,
                                        std::inserter(unshared, unshared.end()));
  std::set<std::string> keys;
  for (const auto& [key, value] : unshared) keys.insert(key);
  return keys;
}

/// Those keys, and the keys of the folders that both results use at different paths.
std::set<std::string> differing_keys_and_folders(const Result& one, const Result& other) {
  std::set<std::string> keys = differing_keys(one, other);
  const auto paths_of = [](const Result& result) {
    std::map<std::string, Strings> paths;
    for (const MountedFolder& folder : result.first().summary.folders)
      paths[folder.key].push_back(folder.path);
    return paths;
  };
  const auto others = paths_of(other);
  for (const auto& [key, paths] : paths_of(one)) {
    if (others.contains(key) && others.at(key) != paths) keys.insert(key);
  }
  return keys;
}

/// The keys that each sweep among the results has varied, by its campaign.
std::map<std::string, std::set<std::string>> keys_of_sweeps(const std::vector<Result>& results) {
  std::map<std::string, const Result*> firsts;
  std::map<std::string, std::set<std::string>> keys;
  for (const Result& result : results) {
    if (!is_from_sweep(result)) continue;
    const Result* first = firsts.emplace(result.identity.campaign, &result).first->second;
    keys[result.identity.campaign].merge(differing_keys_and_folders(*first, result));
  }
  return keys;
}

/// Whether two results of the same load differ in a key that the sweep of either has varied.
bool differ_in_swept_key(const ComparedResult& one, const ComparedResult& other) {
  if (!one.result || !other.result) return false;
  const std::set<std::string> keys = differing_keys_and_folders(*one.result, *other.result);
  return std::ranges::any_of(keys, [&](const std::string& key) {
    return one.swept_keys.contains(key) || other.swept_keys.contains(key);
  });
}

bool have_same_variant(const ComparedResult& one, const ComparedResult& other) {
  return one.variant == other.variant;
}

/// Whether two results differ in no setting but those that describe their storage.
bool have_same_tuning(const ComparedResult& one, const ComparedResult& other) {
  if (!one.result || !other.result) return false;
  return std::ranges::all_of(differing_keys(*one.result, *other.result),
                             [](const std::string& key) { return key.starts_with("storage."); });
}

ComparedResult measured_by_search(const FoundSearch& search, const std::vector<StoredRun>& runs) {
  const SearchRecord& record = search.record;
  ComparedResult measured{.title = record.workload + ", search",
                          .workload = record.workload,
                          .load = {"search", builtin_spelling(record.workload), record.goal.label},
                          .search = record,
                          .start = parse_timestamp(record.start)};
  for (const StoredRun& run : runs) {
    if (is_run_of_search(run, search)) measured.runs.push_back(run);
  }
  if (!measured.start && !measured.runs.empty()) measured.start = measured.runs.front().start;
  measured.latest_start = measured.start;
  return measured;
}

ComparedResult measured_by_result(const Result& result) {
  const StoredRun& run = result.first();
  ComparedResult measured{
      .title = result.title(),
      .workload = run.workload,
      .load = {run.summary.kind, builtin_spelling(run.workload), std::to_string(run.summary.ranks),
               run.is_flat_out() ? "flat out" : "paced"},
      .variant = work_facts_of(run),
      .result = result,
      .runs = result.runs,
      .start = run.start,
      .latest_start = result.runs.back().start};
  // Tuning may differ between two systems, but in a sweep it is what tells the results apart.
  if (is_from_sweep(result)) {
    measured.variant.insert(result.identity.settings.begin(), result.identity.settings.end());
    for (const MountedFolder& folder : run.summary.folders) measured.variant["folders"] += folder.path + "\n";
  }
  measured.variant["hosts"] = std::to_string(run.summary.host_count);
  measured.variant["rate figure"] = run.summary.rate_figure;
  measured.variant["part of a mix"] = run.part_of_mix();
  return measured;
}

/// Joins the runs that missed their goal with those that met it. Either part alone would give a false mean.
std::vector<ComparedResult> measured_by_results(const std::vector<Result>& results) {
  std::vector<ComparedResult> all;
  std::map<Identity, size_t> numbers;
  auto swept_keys = keys_of_sweeps(results);
  for (const Result& result : results) {
    Identity identity = result.identity;
    identity.met_goal = true;
    const auto [entry, is_new] = numbers.emplace(std::move(identity), all.size());
    if (is_new) {
      all.push_back(measured_by_result(result));
      all.back().swept_keys = swept_keys[result.identity.campaign];
      continue;
    }
    ComparedResult& joined = all[entry->second];
    joined.runs.insert(joined.runs.end(), result.runs.begin(), result.runs.end());
    joined.start = std::min(joined.start, result.first().start);
    joined.latest_start = std::max(joined.latest_start, result.runs.back().start);
  }
  return all;
}

std::string describe_choice(const std::string& folder, const ComparedResult& latest, size_t count) {
  const std::string text =
      fmt::format("{} holds {} results of {}; the latest is compared", folder, count, latest.title);
  return latest.runs.empty() ? text : fmt::format("{}, which has {}", text, latest.runs.front().name);
}

/// Keeps the latest of all that have the same load and variant, in the place of the first of them.
void keep_latest(std::vector<ComparedResult> all, ComparedFolder& folder) {
  std::map<std::pair<Strings, Facts>, size_t> places;
  std::vector<size_t> counts;
  for (ComparedResult& measured : all) {
    const auto [entry, is_new] = places.emplace(std::pair(measured.load, measured.variant), counts.size());
    if (is_new) {
      counts.push_back(1);
      folder.measured.push_back(std::move(measured));
      continue;
    }
    ++counts[entry->second];
    ComparedResult& kept = folder.measured[entry->second];
    if (measured.latest_start > kept.latest_start) kept = std::move(measured);
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 1) folder.warnings.push_back(describe_choice(folder.name, folder.measured[i], counts[i]));
  }
}

/// Whether the folder has a result that began after a failed run, and is of the same job as far as the failed
/// run has recorded it.
bool is_superseded(const StoredRun& failed, const ComparedFolder& folder) {
  return std::ranges::any_of(folder.measured, [&](const ComparedResult& measured) {
    if (!failed.start || measured.start <= failed.start) return false;
    if (!failed.workload.empty() && failed.workload != measured.workload) return false;
    if (measured.search) return failed.is_from_search();
    const StoredRun& later = measured.runs.front();
    const bool same_ranks = failed.summary.ranks == 0 || failed.summary.ranks == later.summary.ranks;
    return same_ranks && (failed.workload.empty() || failed.is_flat_out() == later.is_flat_out());
  });
}

Strings standing_failures(const StoredTree& tree, const ComparedFolder& folder) {
  // A failed run in earlier/ has been replaced, and has no remark.
  Facts reasons;
  for (const auto& [name, reason] : tree.left_out) reasons.emplace(name, reason);
  Strings failures;
  const auto add = [&](const std::string& name) {
    if (reasons.contains(name))
      failures.push_back(fmt::format("{} in {} has no result: {}", name, folder.name, reasons.at(name)));
  };
  for (const StoredRun& run : tree.failures) {
    if (!is_superseded(run, folder)) add(run.name);
  }
  for (const StoredSearch& search : tree.searches) add(search.name);
  for (const ComparedResult& measured : folder.measured) {
    if (measured.search && !measured.search->maximum)
      failures.push_back(
          fmt::format("the search for {} in {} is unfinished", measured.workload, folder.name));
  }
  return failures;
}

/// Moves each result of a search's full runs to that search. `searches` and `measured` are in the same order.
void hand_results_to_searches(std::vector<Result>& results, const std::vector<FoundSearch>& searches,
                              std::vector<ComparedResult>& measured) {
  for (size_t i = 0; i < searches.size(); ++i) {
    const auto is_own = [&](const Result& result) { return is_run_of_search(result.first(), searches[i]); };
    const auto leading = std::ranges::find_if(results, is_own);
    if (leading != results.end()) measured[i].result = *leading;
    std::erase_if(results, is_own);
  }
}

}  // namespace

bool ComparedResult::is_carried() const {
  // Under a target on a latency, faster storage still shows in the figures.
  return std::ranges::all_of(runs, [](const StoredRun& run) {
    return run.summary.goal && !run.has_latency_goal() && run.summary.met_goal;
  });
}

ComparedFolder read_compared_folder(const Registry& registry, const std::string& folder) {
  ComparedFolder compared{.name = folder};
  StoredTree tree = read_tree(registry, folder);
  const std::vector<FoundSearch> searches = read_searches(tree);
  std::vector<ComparedResult> all;
  all.reserve(searches.size());
  for (const FoundSearch& search : searches) all.push_back(measured_by_search(search, tree.runs));

  // A search in which not even one accelerator passed has no full run.
  if (searches.empty() || !tree.runs.empty()) {
    std::vector<Result> results = group_into_results(registry, tree, folder, {});
    compared.leading = results.front();
    hand_results_to_searches(results, searches, all);
    std::ranges::move(measured_by_results(results), std::back_inserter(all));
  }
  keep_latest(std::move(all), compared);
  compared.failures = standing_failures(tree, compared);

  // What is set apart is compared by itself, or is not the latest.
  tree.set_apart.clear();
  Strings warnings = describe_remarks(tree);
  for (const ComparedResult& measured : compared.measured) {
    for (const auto& warning : measured.result ? condensed_warnings({&*measured.result, 1}) : Strings()) {
      if (!has(warnings, warning)) warnings.push_back(warning);
    }
  }
  for (const auto& warning : warnings) compared.warnings.push_back(fmt::format("{}: {}", folder, warning));
  return compared;
}

std::vector<const ComparedResult*> find_partners(const ComparedFolder& first, const ComparedFolder& other) {
  std::vector<const ComparedResult*> partners(first.measured.size());
  std::set<const ComparedResult*> taken;
  const auto pair_up = [&](const auto& are_alike) {
    for (size_t i = 0; i < partners.size(); ++i) {
      const ComparedResult& own = first.measured[i];
      const auto found = std::ranges::find_if(other.measured, [&](const ComparedResult& candidate) {
        const bool may_pair = candidate.load == own.load && !taken.contains(&candidate);
        return may_pair && are_alike(own, candidate) && !differ_in_swept_key(own, candidate);
      });
      if (partners[i] != nullptr || found == other.measured.end()) continue;
      partners[i] = &*found;
      taken.insert(&*found);
    }
  };
  pair_up(have_same_variant);
  pair_up(have_same_tuning);
  pair_up([](const ComparedResult& /*own*/, const ComparedResult& /*candidate*/) { return true; });
  return partners;
}

}  // namespace feedbench

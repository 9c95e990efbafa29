// Groups the runs of a tree into results, averages their figures, and puts the results in order.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "identity_index.hpp"
#include "report/result.hpp"
#include "report/result_rules.hpp"
#include "set_apart.hpp"
#include "streaks.hpp"

namespace feedbench {
namespace {

/// Every figure that any run has. A figure that earlier runs lack goes before the figure that follows it in
/// its own run, which is why each run's figures are visited backwards.
Figures all_figures(const std::vector<StoredRun>& runs) {
  Figures all;
  for (const StoredRun& run : runs) {
    auto following = all.end();
    for (const Figure& figure : std::views::reverse(run.summary.figures)) {
      auto position = std::ranges::find(all, figure.key, &Figure::key);
      if (position == all.end()) position = all.insert(following, figure);
      following = position;
    }
  }
  return all;
}

/// Sets the result's figures and deviations. A figure that is itself a mean of several measurements, such as
/// the time of a checkpoint, is weighted by their number. For any other figure each run counts once.
void combine_figures(Result& result) {
  result.figures = all_figures(result.runs);
  for (Figure& combined : result.figures) {
    std::vector<double> values;
    double weighted_sum = 0;
    combined.measurements = 0;
    for (const StoredRun& run : result.runs) {
      const Figure* figure = find_figure(run.summary.figures, combined.key);
      if (figure == nullptr) continue;
      values.push_back(figure->value);
      weighted_sum += figure->value * static_cast<double>(figure->measurements);
      combined.measurements += figure->measurements;
    }
    if (combined.measurements > 0) {
      combined.value = weighted_sum / static_cast<double>(combined.measurements);
    } else {
      const Spread spread = spread_of(values);
      combined.value = spread.mean;
      if (values.size() > 1) result.deviations[combined.key] = spread.stdev;
    }
  }
}

std::vector<Result> group_by_identity(std::vector<StoredRun> runs) {
  std::vector<Result> results;
  std::map<Identity, size_t> numbers;
  for (StoredRun& run : runs) {
    Identity identity = identity_of(run);
    const auto [entry, is_new] = numbers.emplace(identity, results.size());
    if (is_new) results.push_back({.identity = std::move(identity)});
    results[entry->second].runs.push_back(std::move(run));
  }
  return results;
}

/// A stage is a part of a measurement that can run as a job of its own, such as saving checkpoints or loading
/// them. A stage is known by the key of the rate that it measures.
bool has_stage(const Result& result, const std::string& rate_figure) {
  return std::ranges::any_of(result.runs, [&](const StoredRun& run) {
    return value_of(run.summary.figures, rate_figure).has_value();
  });
}

/// Matches results of the same work on the same storage, from any clients, whose main rate is `rate_figure`.
MatchKey stage_key(const Identity& identity, const std::string& rate_figure) {
  MatchKey key = MatchKey::of_work(identity);
  for (const auto& [name, value] : identity.system) {
    if (!name.starts_with("client")) key.exact["system: " + name] = value;
  }
  key.add_labels(identity);
  key.exact["rate figure"] = rate_figure;
  return key;
}

/// The number of the first later result that has only a stage which `results[number]` lacks. It may have run
/// on other clients: that is how checkpoints are loaded without the caches of the hosts that saved them.
std::optional<size_t> find_next_stage(const std::vector<Result>& results, size_t number,
                                      const std::set<std::string>& rate_figures, IdentityIndex& index) {
  const Result& earlier = results[number];
  if (earlier.first().kind->rules.stage_keys.empty()) return std::nullopt;
  const auto continues = [&](const Result& later) {
    return earlier.runs.back().start <= later.first().start &&
           !has_stage(later, earlier.first().summary.rate_figure);
  };
  std::optional<size_t> lowest;
  for (const std::string& rate_figure : rate_figures) {
    if (has_stage(earlier, rate_figure)) continue;
    const MatchKey key = stage_key(earlier.identity, rate_figure);
    auto found = index.find(key, number + 1);
    while (found && !continues(results[*found])) found = index.find(key, *found + 1);
    if (found && (!lowest || *found < *lowest)) lowest = found;
  }
  return lowest;
}

/// Moves all runs of `other` to the end of `result`.
void take_runs(Result& result, Result& other) {
  std::ranges::move(other.runs, std::back_inserter(result.runs));
  other.runs.clear();
}

void drop_emptied(std::vector<Result>& results) {
  std::erase_if(results, [](const Result& result) { return result.runs.empty(); });
}

/// Joins each result with the result that holds its next stage, if there is one.
void join_stages(std::vector<Result>& results) {
  IdentityIndex index;
  std::set<std::string> rate_figures;
  for (const Result& result : results) {
    rate_figures.insert(result.first().summary.rate_figure);
    index.add(stage_key(result.identity, result.first().summary.rate_figure));
  }
  for (size_t number = 0; number < results.size(); ++number) {
    if (results[number].runs.empty()) continue;
    const auto next = find_next_stage(results, number, rate_figures, index);
    if (!next) continue;
    take_runs(results[number], results[*next]);
    index.remove(*next);
  }
  drop_emptied(results);
}

/// Moves into the first result all runs of the same work and outcome, as `ResultRequest::joins_systems` asks.
void join_systems(std::vector<Result>& results) {
  Result& first = results.front();
  for (Result& other : std::span(results).subspan(1)) {
    const bool same_work =
        first.identity.settings == other.identity.settings && first.identity.work == other.identity.work;
    const bool same_labels = first.identity.labels == other.identity.labels;
    if (same_work && same_labels && first.met_goal() == other.met_goal()) take_runs(first, other);
  }
  std::ranges::stable_sort(first.runs, {}, &StoredRun::start);
  drop_emptied(results);
}

/// Adds a failed check if `join_systems` has averaged runs on different systems.
void check_one_system(Result& result) {
  const auto other = std::ranges::find_if(
      result.runs, [&](const StoredRun& run) { return identity_of(run).system != result.identity.system; });
  if (other == result.runs.end()) return;
  const std::string detail = fmt::format("{} is averaged with {}, though {}", other->name,
                                         result.first().name, explain_difference(*other, result.first()));
  result.rules.checks.push_back({.name = "one system", .passed = false, .detail = detail});
}

/// A run of `find-max` is reported as a result only if the same work was not also run outside a search.
void drop_repeated_searches(std::vector<Result>& results, StoredTree& tree) {
  IdentityIndex outside_searches;
  for (const Result& result : results) {
    if (!result.first().is_from_search()) outside_searches.add(MatchKey::of_work(result.identity));
  }
  const auto is_repeated = [&](const Result& result) {
    return result.first().is_from_search() &&
           outside_searches.find(MatchKey::of_work(result.identity)).has_value();
  };
  for (const Result& result : results) {
    if (!is_repeated(result)) continue;
    for (const StoredRun& run : result.runs)
      tree.left_out.push_back({.name = run.name, .reason = "it is part of a search"});
  }
  std::erase_if(results, is_repeated);
}

bool are_rules_claimed(const Registry& registry, const Edition& edition, const Result& result,
                       const ResultRequest& request) {
  if (request.claims_rules || !request.edition.empty()) return true;
  for (const StoredRun& run : result.runs) {
    const auto& rules = run.summary.rules;
    if (rules && rules->claimed) return true;
  }
  return claims_rules(registry, edition, result.first());
}

/// Fills in the rest of a result that so far has only its identity and its runs.
void evaluate_result(const Registry& registry, Result& result, const ResultRequest& request,
                     StreakFinder& streaks, StoredTree& tree) {
  const Edition edition = edition_of(result.first(), request.edition);
  const bool claimed = are_rules_claimed(registry, edition, result, request);
  result.longest_streak = result.runs.size();
  // A kind with its own check of a result is judged by that check, and not by repeated runs.
  const bool needs_repeated_runs = result.first().kind->rules.check_result == nullptr;
  if (needs_repeated_runs) streaks.apply(edition, claimed, result, tree.left_out);
  combine_figures(result);
  result.rules = assess_result(registry, edition, result);
  result.rules.claimed = claimed;
  result.rules.edition_choice.reason = reason_for_edition(result.first(), request.edition);
}

/// Puts first the result that a reader most likely wants. Each part of the tuple breaks ties of those before.
void sort_results(std::vector<Result>& results, const std::string& requested_series) {
  std::ranges::stable_sort(results, std::greater<>(), [&](const Result& result) {
    const auto& campaign = result.first().summary.campaign;
    const bool is_requested = campaign && !requested_series.empty() && campaign->id == requested_series;
    const bool is_current = !campaign || campaign->id != kLeftoverSeries;
    const StoredRun& last = result.runs.back();
    // A ceiling is no failure, but MLPerf's keys need the leading result to be one that has met a goal.
    const bool is_flat_out = last.is_flat_out();
    return std::tuple(is_requested, result.met_goal() && !is_flat_out, is_flat_out, is_current,
                      result.runs.size(), result.first().summary.ranks, last.start, last.summary.start);
  });
}

}  // namespace

std::vector<Result> group_into_results(const Registry& registry, StoredTree& tree, const std::string& root,
                                       const ResultRequest& request) {
  StreakFinder streaks(tree);
  std::vector<Result> results = group_by_identity(std::move(tree.runs));
  tree.runs.clear();
  if (results.empty()) {
    std::string reasons;
    for (const auto& [name, reason] : tree.left_out) reasons += fmt::format("\n  {}: {}", name, reason);
    throw failure(root + " holds no run that can be reported" + reasons,
                  "give a folder with the summary.json of a complete run in it, or below it");
  }
  join_stages(results);
  const bool joins_systems = request.joins_systems && results.size() > 1;
  if (joins_systems) join_systems(results);
  drop_repeated_searches(results, tree);
  for (Result& result : results) evaluate_result(registry, result, request, streaks, tree);
  if (joins_systems) check_one_system(results.front());
  sort_results(results, request.series);
  std::ranges::move(explain_similar_results(results), std::back_inserter(tree.set_apart));
  return results;
}

}  // namespace feedbench

// From the runs of a tree to its results.

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "report/result.hpp"
#include "report/result_rules.hpp"

namespace feedbench {
namespace {

/// Every figure that any run has, each in the place that it has in its run.
Figures all_figures(const std::vector<StoredRun>& runs) {
  Figures all;
  for (const StoredRun& run : runs) {
    auto next = all.end();
    for (const Figure& figure : std::views::reverse(run.summary.figures)) {
      const auto known = std::ranges::find(all, figure.key, &Figure::key);
      next = known == all.end() ? all.insert(next, figure) : known;
    }
  }
  return all;
}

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
    const bool pooled = combined.measurements > 0;
    const Spread spread = spread_of(values);
    combined.value = pooled ? weighted_sum / static_cast<double>(combined.measurements) : spread.mean;
    if (!pooled && values.size() > 1) result.deviations[combined.key] = spread.stdev;
  }
}

std::vector<Result> group_by_identity(std::vector<StoredRun> runs) {
  std::vector<Result> results;
  std::map<Identity, size_t> places;
  for (StoredRun& run : runs) {
    Identity identity = identity_of(run);
    const auto [place, is_new] = places.emplace(identity, results.size());
    if (is_new) results.push_back({.identity = std::move(identity)});
    results[place->second].runs.push_back(std::move(run));
  }
  return results;
}

/// Whether one has only the first stage and the other only the second, on other clients of the same storage.
/// That is how checkpoints are loaded without the caches of the hosts that saved them.
bool is_continued_by(const Result& earlier, const Result& later) {
  const auto lacks_stage_of = [](const Result& result, const Result& other) {
    return std::ranges::none_of(result.runs, [&](const StoredRun& run) {
      return value_of(run.summary.figures, other.first().summary.rate_figure).has_value();
    });
  };
  const auto storage_of = [](const Result& result) {
    Facts system = result.identity.system;
    std::erase_if(system, [](const Facts::value_type& part) { return part.first.starts_with("client"); });
    return system;
  };
  return !earlier.first().kind->rules.stage_keys.empty() && is_same_work(earlier.identity, later.identity) &&
         storage_of(earlier) == storage_of(later) && earlier.runs.back().start <= later.first().start &&
         lacks_stage_of(earlier, later) && lacks_stage_of(later, earlier);
}

void join_stages(std::vector<Result>& results) {
  for (size_t first = 0; first < results.size(); ++first) {
    const auto next = std::find_if(results.begin() + first + 1, results.end(), [&](const Result& later) {
      return is_continued_by(results[first], later);
    });
    if (next == results.end()) continue;
    std::ranges::move(next->runs, std::back_inserter(results[first].runs));
    results.erase(next);
  }
}

void join_systems(std::vector<Result>& results) {
  Result& first = results.front();
  for (auto other = results.begin() + 1; other != results.end();) {
    if (first.identity.settings != other->identity.settings || first.identity.work != other->identity.work ||
        first.met_goal() != other->met_goal()) {
      ++other;
      continue;
    }
    std::ranges::move(other->runs, std::back_inserter(first.runs));
    other = results.erase(other);
  }
  std::ranges::stable_sort(first.runs, {}, &StoredRun::start);
}

void check_one_system(Result& result) {
  const auto other = std::ranges::find_if(
      result.runs, [&](const StoredRun& run) { return identity_of(run).system != result.identity.system; });
  if (other == result.runs.end()) return;
  const std::string detail = fmt::format("{} is averaged with {}, though {}", other->name,
                                         result.first().name, why_apart(*other, result.first()));
  result.rules.checks.push_back({.name = "one system", .passed = false, .detail = detail});
}

/// A search's run stands as a result only where no runs of the same work were made for their own sake.
void drop_repeated_searches(std::vector<Result>& results, StoredTree& tree) {
  std::vector<Identity> made_alone;
  for (const Result& result : results) {
    if (!result.first().is_of_search()) made_alone.push_back(result.identity);
  }
  const auto is_repeated = [&](const Result& result) {
    return result.first().is_of_search() && std::ranges::any_of(made_alone, [&](const Identity& other) {
             return is_same_work(result.identity, other);
           });
  };
  for (const Result& result : results) {
    if (!is_repeated(result)) continue;
    for (const StoredRun& run : result.runs)
      tree.left_out.push_back({.name = run.name, .reason = "it is part of a search"});
  }
  std::erase_if(results, is_repeated);
}

/// A run that breaks a row of the same job.
struct Setback {
  Identity identity;
  StoredRun run;
};

std::vector<Setback> setbacks_in(const StoredTree& tree) {
  std::vector<Setback> setbacks;
  const auto add = [&](const StoredRun& run) {
    // A search is meant to fail.
    if (run.start && !run.is_of_search()) setbacks.push_back({.identity = identity_of(run), .run = run});
  };
  std::ranges::for_each(tree.failures, add);
  for (const StoredRun& run : tree.runs) {
    if (!run.summary.met_goal) add(run);
  }
  std::ranges::sort(setbacks, {}, [](const Setback& setback) { return setback.run.start; });
  return setbacks;
}

/// The indices of a result's runs from `begin` up to `end`.
struct Row {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }
};

/// Sets the result's breaks, and returns its longest row; of equal ones the latest.
Row find_longest_row(Result& result, const std::vector<Setback>& setbacks) {
  const std::vector<StoredRun>& runs = result.runs;
  if (!result.met_goal()) return {.end = runs.size()};
  for (const auto& [identity, run] : setbacks) {
    const bool lies_between =
        runs.front().start && runs.front().start < run.start && run.start < runs.back().start;
    if (lies_between && is_same_job(result.identity, identity)) result.breaks.push_back(run);
  }
  Row longest;
  Row row;
  for (size_t i = 0; i < runs.size(); ++i) {
    const bool follows_break = i > 0 && std::ranges::any_of(result.breaks, [&](const StoredRun& run) {
                                 return runs[i - 1].start < run.start && run.start <= runs[i].start;
                               });
    if (follows_break) row.begin = i;
    row.end = i + 1;
    if (row.size() >= longest.size()) longest = row;
  }
  return longest;
}

/// Passes outside the row that counts would let a submitter choose among runs.
void keep_only(Row row, Result& result, StoredTree& tree) {
  std::vector<StoredRun> kept;
  for (size_t i = 0; i < result.runs.size(); ++i) {
    if (i >= row.begin && i < row.end) {
      kept.push_back(std::move(result.runs[i]));
    } else {
      tree.left_out.push_back(
          {.name = result.runs[i].name,
           .reason =
               fmt::format("a run that missed its target or did not finish lies between it and {} in a row",
                           counted(row.size(), "run"))});
    }
  }
  result.runs = std::move(kept);
  result.breaks.clear();
}

/// The last warm-up before the result's runs, or else the first after their start.
void find_warm_up(Result& result, const Edition& edition, StoredTree& tree) {
  for (const StoredRun& run : tree.warm_ups) {
    const Identity identity = identity_of(run);
    if (identity.campaign != result.identity.campaign || !is_same_job(identity, result.identity)) continue;
    if (!result.warm_up || run.start < result.first().start) result.warm_up = run;
  }
  // Other programs do not mark theirs.
  if (result.first().is_ours() || edition.warm_up_runs == 0 || result.longest_row <= edition.runs ||
      !result.breaks.empty())
    return;
  tree.left_out.push_back(
      {.name = result.first().name,
       .reason = fmt::format("it is the warm-up, as the first of more than {} runs", edition.runs)});
  result.warm_up = result.first();
  result.runs.erase(result.runs.begin());
  result.longest_row = result.runs.size();
}

void complete(const Registry& registry, Result& result, const ResultRequest& request,
              const std::vector<Setback>& setbacks, StoredTree& tree) {
  const Edition edition = edition_of(result.first(), request.edition);
  const bool claimed = request.claims_rules || !request.edition.empty() ||
                       std::ranges::any_of(result.runs,
                                           [&](const StoredRun& run) {
                                             return run.summary.rules && run.summary.rules->claimed;
                                           }) ||
                       claims_rules(registry, edition, result.first());
  result.longest_row = result.runs.size();
  if (result.first().kind->rules.check_result == nullptr) {
    result.runs_needed = edition.runs;
    const Row row = find_longest_row(result, setbacks);
    result.longest_row = row.size();
    if (claimed && row.size() >= edition.runs) keep_only(row, result, tree);
    find_warm_up(result, edition, tree);
  }
  combine_figures(result);
  result.rules = assess_result(registry, edition, result);
  result.rules.claimed = claimed;
}

/// Whether a reader who sees both titles would take them for one result.
bool resembles(const StoredRun& run, const StoredRun& other) {
  const bool same_workload =
      run.workload.empty() || other.workload.empty() || run.workload == other.workload ||
      (run.model() == other.model() && run.accelerator().empty() != other.accelerator().empty());
  return same_workload && run.is_of_search() == other.is_of_search() &&
         run.summary.kind == other.summary.kind && run.summary.ranks == other.summary.ranks &&
         run.summary.host_count == other.summary.host_count;
}

void name_runs_set_apart(const std::vector<Result>& results, StoredTree& tree) {
  for (auto result = results.begin(); result != results.end(); ++result) {
    const StoredRun& first = result->first();
    const auto is_same_job_as = [&](const Result& other) {
      return is_same_job(result->identity, other.identity);
    };
    const auto is_like = [&](const Result& other) { return resembles(first, other.first()); };
    auto nearest = std::find_if(results.begin(), result, is_same_job_as);
    if (nearest == result) nearest = std::find_if(results.begin(), result, is_like);
    if (nearest == result) continue;
    const std::string reason =
        fmt::format("from the result of {}: {}", nearest->first().name, why_apart(first, nearest->first()));
    for (const StoredRun& run : result->runs) tree.set_apart.push_back({.name = run.name, .reason = reason});
  }
}

}  // namespace

std::vector<Result> results_of(const Registry& registry, StoredTree& tree, const std::string& root,
                               const ResultRequest& request) {
  const std::vector<Setback> setbacks = setbacks_in(tree);
  std::vector<Result> results = group_by_identity(std::exchange(tree.runs, {}));
  if (results.empty()) {
    std::string reasons;
    for (const auto& [name, reason] : tree.left_out) reasons += fmt::format("\n  {}: {}", name, reason);
    throw failure(root + " holds no run that can be reported" + reasons,
                  "give a folder with the summary.json of a complete run in it, or below it");
  }
  join_stages(results);
  const bool joins = request.joins_systems && results.size() > 1;
  if (joins) join_systems(results);
  drop_repeated_searches(results, tree);
  for (Result& result : results) complete(registry, result, request, setbacks, tree);
  if (joins) check_one_system(results.front());
  std::ranges::stable_sort(results, std::greater<>(), [&](const Result& result) {
    const auto& campaign = result.first().summary.campaign;
    const bool is_named = campaign && !request.series.empty() && campaign->id == request.series;
    const bool is_current = !campaign || campaign->id != kLeftoverSeries;
    return std::tuple(is_named, result.met_goal(), is_current, result.runs.size(),
                      result.first().summary.ranks, result.runs.back().start,
                      result.runs.back().summary.start);
  });
  name_runs_set_apart(results, tree);
  return results;
}

}  // namespace feedbench

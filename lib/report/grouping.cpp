// From the runs of a tree to its results.

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "identity_index.hpp"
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

bool has_stage(const Result& result, const std::string& rate_figure) {
  return std::ranges::any_of(result.runs, [&](const StoredRun& run) {
    return value_of(run.summary.figures, rate_figure).has_value();
  });
}

/// The same work on the same storage, from any clients, by a result that leads with that figure.
Likeness likeness_of_stage(const Identity& identity, const std::string& rate_figure) {
  Likeness likeness = Likeness::of_work(identity);
  for (const auto& [name, value] : identity.system) {
    if (!name.starts_with("client")) likeness.equal["system: " + name] = value;
  }
  likeness.equal["rate figure"] = rate_figure;
  return likeness;
}

/// The first later result that has only a stage which this one lacks, on other clients of the same storage.
/// That is how checkpoints are loaded without the caches of the hosts that saved them.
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
    const Likeness likeness = likeness_of_stage(earlier.identity, rate_figure);
    auto found = index.find(likeness, number + 1);
    while (found && !continues(results[*found])) found = index.find(likeness, *found + 1);
    if (found) lowest = std::min(*found, lowest.value_or(*found));
  }
  return lowest;
}

/// Leaves `other` without runs.
void take_runs(Result& result, Result& other) {
  std::ranges::move(other.runs, std::back_inserter(result.runs));
  other.runs.clear();
}

void drop_emptied(std::vector<Result>& results) {
  std::erase_if(results, [](const Result& result) { return result.runs.empty(); });
}

void join_stages(std::vector<Result>& results) {
  IdentityIndex index;
  std::set<std::string> rate_figures;
  for (const Result& result : results) {
    rate_figures.insert(result.first().summary.rate_figure);
    index.add(likeness_of_stage(result.identity, result.first().summary.rate_figure));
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

void join_systems(std::vector<Result>& results) {
  Result& first = results.front();
  for (Result& other : std::span(results).subspan(1)) {
    if (first.identity.settings == other.identity.settings && first.identity.work == other.identity.work &&
        first.met_goal() == other.met_goal())
      take_runs(first, other);
  }
  std::ranges::stable_sort(first.runs, {}, &StoredRun::start);
  drop_emptied(results);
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
  IdentityIndex made_alone;
  for (const Result& result : results) {
    if (!result.first().is_of_search()) made_alone.add(Likeness::of_work(result.identity));
  }
  const auto is_repeated = [&](const Result& result) {
    return result.first().is_of_search() && made_alone.find(Likeness::of_work(result.identity)).has_value();
  };
  for (const Result& result : results) {
    if (!is_repeated(result)) continue;
    for (const StoredRun& run : result.runs)
      tree.left_out.push_back({.name = run.name, .reason = "it is part of a search"});
  }
  std::erase_if(results, is_repeated);
}

/// Runs in order of start, and an index that has them under the same numbers.
struct IndexedRuns {
  std::vector<StoredRun> runs;
  IdentityIndex index;
};

/// The runs that break a row of the same job.
IndexedRuns setbacks_in(const StoredTree& tree) {
  IndexedRuns setbacks;
  const auto add = [&](const StoredRun& run) {
    // A search is meant to fail.
    if (run.start && !run.is_of_search()) setbacks.runs.push_back(run);
  };
  std::ranges::for_each(tree.failures, add);
  for (const StoredRun& run : tree.runs) {
    if (!run.summary.met_goal) add(run);
  }
  std::ranges::sort(setbacks.runs, {}, &StoredRun::start);
  for (const StoredRun& run : setbacks.runs) setbacks.index.add(Likeness::of_job(identity_of(run)));
  return setbacks;
}

/// A warm-up is of the same job and the same series as its result.
Likeness likeness_of_warm_up(const Identity& identity) {
  Likeness likeness = Likeness::of_job(identity);
  likeness.equal["campaign"] = identity.campaign;
  return likeness;
}

IndexedRuns warm_ups_in(const StoredTree& tree) {
  IndexedRuns warm_ups{.runs = tree.warm_ups};
  for (const StoredRun& run : warm_ups.runs) warm_ups.index.add(likeness_of_warm_up(identity_of(run)));
  return warm_ups;
}

/// The runs besides a result's own that bear on it.
struct OtherRuns {
  IndexedRuns setbacks;
  IndexedRuns warm_ups;
};

/// The number of runs that began up to that time. They are in order of start.
size_t count_begun(const std::vector<StoredRun>& runs, std::optional<double> time) {
  return static_cast<size_t>(std::ranges::upper_bound(runs, time, {}, &StoredRun::start) - runs.begin());
}

std::vector<StoredRun> breaks_of(const Result& result, IndexedRuns& setbacks) {
  std::vector<StoredRun> breaks;
  if (!result.first().start) return breaks;
  const Likeness job = Likeness::of_job(result.identity);
  auto found = setbacks.index.find(job, count_begun(setbacks.runs, result.first().start));
  while (found && setbacks.runs[*found].start < result.runs.back().start) {
    breaks.push_back(setbacks.runs[*found]);
    found = setbacks.index.find(job, *found + 1);
  }
  return breaks;
}

/// The indices of a result's runs from `begin` up to `end`.
struct Row {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }
};

/// Sets the result's breaks, and returns its longest row; of equal ones the latest.
Row find_longest_row(Result& result, IndexedRuns& setbacks) {
  const std::vector<StoredRun>& runs = result.runs;
  if (!result.met_goal()) return {.end = runs.size()};
  result.breaks = breaks_of(result, setbacks);
  Row longest;
  Row row;
  for (size_t i = 0; i < runs.size(); ++i) {
    const bool follows_break =
        i > 0 && count_begun(result.breaks, runs[i - 1].start) < count_begun(result.breaks, runs[i].start);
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
void find_warm_up(Result& result, const Edition& edition, IndexedRuns& warm_ups, StoredTree& tree) {
  const Likeness likeness = likeness_of_warm_up(result.identity);
  for (auto found = warm_ups.index.find(likeness); found; found = warm_ups.index.find(likeness, *found + 1)) {
    const StoredRun& run = warm_ups.runs[*found];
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

void complete(const Registry& registry, Result& result, const ResultRequest& request, OtherRuns& others,
              StoredTree& tree) {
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
    const Row row = find_longest_row(result, others.setbacks);
    result.longest_row = row.size();
    if (claimed && row.size() >= edition.runs) keep_only(row, result, tree);
    find_warm_up(result, edition, others.warm_ups, tree);
  }
  combine_figures(result);
  result.rules = assess_result(registry, edition, result);
  result.rules.claimed = claimed;
}

/// Finds the first result that a reader who sees both titles would take for the same one.
class Lookalikes {
 public:
  /// In rising order of their numbers.
  void add(const StoredRun& run, size_t number) {
    firsts_.emplace(key_of(run, "any", ""), number);
    firsts_.emplace(key_of(run, "workload", run.workload), number);
    firsts_.emplace(key_of(run, run.accelerator().empty() ? "model" : "model on an accelerator", run.model()),
                    number);
  }

  [[nodiscard]] std::optional<size_t> find(const StoredRun& run) const {
    std::vector<TitleKey> keys{
        key_of(run, "workload", run.workload), key_of(run, "workload", ""),
        key_of(run, run.accelerator().empty() ? "model on an accelerator" : "model", run.model())};
    if (run.workload.empty()) keys = {key_of(run, "any", "")};
    std::optional<size_t> lowest;
    for (const TitleKey& key : keys) {
      const auto found = firsts_.find(key);
      if (found != firsts_.end()) lowest = std::min(found->second, lowest.value_or(found->second));
    }
    return lowest;
  }

 private:
  using TitleKey = std::tuple<bool, std::string, uint64_t, uint64_t, std::string_view, std::string>;

  /// The kind and scale of a run, with one of the things that it can be named by.
  static TitleKey key_of(const StoredRun& run, std::string_view what, const std::string& name) {
    return {run.is_of_search(), run.summary.kind, run.summary.ranks, run.summary.host_count, what, name};
  }

  std::map<TitleKey, size_t> firsts_;
};

void name_runs_set_apart(const std::vector<Result>& results, StoredTree& tree) {
  IdentityIndex jobs;
  Lookalikes lookalikes;
  for (size_t number = 0; number < results.size(); ++number) {
    const Result& result = results[number];
    const Likeness job = Likeness::of_job(result.identity);
    auto nearest = jobs.find(job);
    if (!nearest) nearest = lookalikes.find(result.first());
    jobs.add(job);
    lookalikes.add(result.first(), number);
    if (!nearest) continue;
    const StoredRun& other = results[*nearest].first();
    const std::string reason =
        fmt::format("from the result of {}: {}", other.name, why_apart(result.first(), other));
    for (const StoredRun& run : result.runs) tree.set_apart.push_back({.name = run.name, .reason = reason});
  }
}

}  // namespace

std::vector<Result> results_of(const Registry& registry, StoredTree& tree, const std::string& root,
                               const ResultRequest& request) {
  OtherRuns others{.setbacks = setbacks_in(tree), .warm_ups = warm_ups_in(tree)};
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
  for (Result& result : results) complete(registry, result, request, others, tree);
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

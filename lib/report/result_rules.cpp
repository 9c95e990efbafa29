#include "report/result_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "mlperf/division.hpp"

namespace feedbench {
namespace {

constexpr double kRepeatWithin = 0.05;

std::optional<RuleCheck> repeatability(const Result& result) {
  const std::string& own_choice = result.first().kind->rules.repeated_figure;
  const std::string& key = own_choice.empty() ? result.first().summary.rate_figure : own_choice;
  const auto mean = value_of(result.figures, key);
  if (!mean || result.runs.size() < 2) return std::nullopt;
  double furthest = 0;
  for (const StoredRun& run : result.runs)
    furthest = std::max(furthest, std::abs((value_of(run.summary.figures, key).value_or(0) / *mean) - 1));
  return RuleCheck{
      .name = "repeatability",
      .passed = furthest <= kRepeatWithin,
      .detail = fmt::format("every run is within {:.1f}% of the mean; 5% is allowed", 100 * furthest)};
}

RuleCheck check_count(const Result& result, uint64_t needed) {
  RuleCheck check{.name = "runs",
                  .passed = result.longest_row >= needed && !result.first().is_of_search(),
                  .detail = fmt::format("{} of {} runs", result.longest_row, needed)};
  if (result.first().is_of_search()) {
    check.detail = "a run of a search is none of a result's runs; `run --runs` makes those";
  } else if (!result.met_goal()) {
    check.passed = false;
    check.detail = fmt::format("0 of {} runs met the target", needed);
  } else if (!result.breaks.empty()) {
    Strings names;
    for (const StoredRun& run : result.breaks) names.push_back(run.name);
    check.detail =
        fmt::format("the longest row has {} of the {} needed: {} missed the target or did not finish",
                    counted(result.longest_row, "run"), needed, listed(names, "and"));
  }
  return check;
}

RuleCheck check_warm_up(const Result& result, uint64_t needed) {
  const StoredRun& first = result.first();
  RuleCheck check{.name = "warm-up"};
  if (const auto& warm_up = result.warm_up) {
    check.detail = "the runs do not say when they began";
    if (!warm_up->start || !first.start) return check;
    check.passed = *warm_up->start < *first.start;
    check.detail = fmt::format("{} came {} {}", warm_up->name, check.passed == true ? "before" : "only after",
                               first.name);
  } else if (result.longest_row > needed) {
    check.passed = true;
    check.detail = fmt::format("{} came before {} more in a row", first.name, counted(needed, "run"));
  } else if (first.summary.zoned_start.empty()) {
    // Submissions, and bundles of the first release, need not hold their warm-up.
    check.detail = "none is among the results";
  } else {
    check.passed = false;
    check.detail = "none came before the runs; `run --runs` makes one";
  }
  return check;
}

RuleCheck check_seeds(const Result& result, const std::string& key) {
  RuleCheck check{.name = "seeds", .detail = "the runs do not state their seeds"};
  std::map<std::string, std::string> names_by_seed;
  for (const StoredRun& run : result.runs) {
    // Another program may draw its seed outside the workload.
    if (!run.settings || (!run.is_ours() && !run.keys.contains(key))) continue;
    const std::string seed = run.settings->values("/").text(key);
    const auto [earlier, is_new] = names_by_seed.emplace(seed, run.name);
    if (is_new) continue;
    check.passed = false;
    check.detail = fmt::format("{} and {} both have {}={}, which must change each run", earlier->second,
                               run.name, key, seed);
    return check;
  }
  if (names_by_seed.size() < result.runs.size()) return check;
  check.passed = true;
  check.detail = "each run has its own " + key;
  return check;
}

/// The time from one run's end to the next one's start, which is negative where they overlap.
struct Gap {
  const StoredRun* before;
  const StoredRun* after;
  double seconds;
  double seconds_of_run;  ///< Of the one before.
};

/// Nothing unless every run says when it began and ended.
std::optional<std::vector<Gap>> gaps_of(const Result& result) {
  std::vector<const StoredRun*> runs;
  if (result.warm_up && result.warm_up->start < result.first().start) runs.push_back(&*result.warm_up);
  for (const StoredRun& run : result.runs) runs.push_back(&run);
  std::vector<Gap> gaps;
  for (size_t i = 1; i < runs.size(); ++i) {
    const StoredRun& before = *runs[i - 1];
    const StoredRun& after = *runs[i];
    if (!before.start || !before.end || !after.start) return std::nullopt;
    gaps.push_back({.before = &before,
                    .after = &after,
                    .seconds = *after.start - *before.end,
                    .seconds_of_run = *before.end - *before.start});
  }
  return gaps;
}

/// Fails with the first objection to a gap that is not empty.
template <class Objection>
RuleCheck check_gaps(const Result& result, const char* name, const char* when_met,
                     const Objection& objection) {
  const auto gaps = gaps_of(result);
  if (!gaps) return {.name = name, .detail = "the runs do not say when they began and ended"};
  for (const Gap& gap : *gaps) {
    if (std::string detail = objection(gap); !detail.empty())
      return {.name = name, .passed = false, .detail = std::move(detail)};
  }
  return {.name = name, .passed = true, .detail = when_met};
}

std::string overlap_in(const Gap& gap) {
  if (gap.seconds >= 0) return {};
  return fmt::format("{} began {} before {} ended", gap.after->name, format_duration(-gap.seconds),
                     gap.before->name);
}

std::string long_pause_in(const Gap& gap) {
  if (gap.seconds < gap.seconds_of_run) return {};
  return fmt::format("{} began {} after the end of {}, which took only {}", gap.after->name,
                     format_duration(gap.seconds), gap.before->name, format_duration(gap.seconds_of_run));
}

/// Loads wait for a command between the phases, or for the start of a job of their own.
std::optional<RuleCheck> check_pause_before_loads(const Result& result, double most_seconds) {
  std::vector<double> pauses;
  for (const StoredRun& run : result.runs) {
    if (run.seconds_before_loads) pauses.push_back(*run.seconds_before_loads);
  }
  for (const Gap& gap : gaps_of(result).value_or(std::vector<Gap>())) {
    if (value_of(gap.before->summary.figures, kSaveRateFigure) &&
        !value_of(gap.after->summary.figures, kSaveRateFigure))
      pauses.push_back(gap.seconds);
  }
  if (pauses.empty()) return std::nullopt;
  const double longest = std::max(std::ranges::max(pauses), 0.0);
  return RuleCheck{.name = "pause before loads",
                   .passed = longest <= most_seconds,
                   .detail = fmt::format("the loads began {} after the saves; {:g} s is allowed",
                                         format_duration(longest), most_seconds)};
}

RuleChecks checks_of_repeated_runs(const Edition& edition, const Result& result) {
  RuleChecks checks;
  if (const auto& goal = result.first().summary.goal) {
    checks.push_back({.name = goal->label + " target",
                      .passed = result.met_goal(),
                      .detail = fmt::format("{}, which {}",
                                            goal->show(value_of(result.figures, goal->figure).value_or(NAN)),
                                            result.against_goal())});
  }
  checks.push_back(check_count(result, edition.runs));
  if (const auto repeats = repeatability(result)) checks.push_back(*repeats);
  if (edition.warm_up_runs > 0) checks.push_back(check_warm_up(result, edition.runs));
  if (result.runs.size() < 2) return checks;
  if (const std::string& key = result.first().kind->rules.seed_key; edition.seed_changes && !key.empty())
    checks.push_back(check_seeds(result, key));
  if (edition.gaps_shorter_than_runs)
    checks.push_back(check_gaps(result, "gaps", "each gap is shorter than the run before it", long_pause_in));
  return checks;
}

RuleChecks checks_over_runs(const Edition& edition, const Result& result) {
  const auto check_result = result.first().kind->rules.check_result;
  RuleChecks checks =
      check_result == nullptr ? checks_of_repeated_runs(edition, result) : check_result(result.figures);
  if (result.runs.size() > 1)
    checks.push_back(
        check_gaps(result, "no overlap", "each run began after the one before it ended", overlap_in));
  if (edition.most_seconds_before_loads > 0) {
    if (const auto pause = check_pause_before_loads(result, edition.most_seconds_before_loads))
      checks.push_back(*pause);
  }
  return checks;
}

/// Lower is worse.
int rank_of_division(const std::string& division) {
  if (division == "closed") return 2;
  return division == "open" ? 1 : 0;
}

/// Runs of one result may differ in their stage's settings, and in the memory that was stated for them.
void keep_worse(Assessment& rules, const Assessment& other) {
  const bool is_lower = rank_of_division(other.division) < rank_of_division(rules.division);
  if (is_lower) rules.division = other.division;
  for (const RuleCheck& check : other.checks) {
    const auto own = std::ranges::find(rules.checks, check.name, &RuleCheck::name);
    if (own == rules.checks.end()) {
      rules.checks.push_back(check);
    } else if (check.name == "division" ? is_lower : check.passed == false && own->passed != false) {
      *own = check;
    }
  }
}

}  // namespace

Edition edition_of(const StoredRun& run, std::string name) {
  if (name.empty() && run.summary.rules) name = run.summary.rules->edition;
  Edition edition = find_edition(name, run.workload);
  // Only the layout tells that another program followed the later rules.
  const bool later_layout = !run.is_ours() && config_folder_of(run.folder).ends_with("dlio_config");
  return name.empty() && later_layout && edition.name == "v1.0" ? find_edition("v2.0", "") : edition;
}

Assessment assess_run(const Registry& registry, const Edition& edition, const StoredRun& run) {
  if (!run.settings || !run.job) {
    return {.edition = edition.name,
            .division = "none",
            .checks = {{.name = "division", .detail = run.configuration_fault}}};
  }
  return assess(judge_division(edition, registry, *run.settings, *run.job), registry, *run.job, run.clients);
}

Assessment assess_result(const Registry& registry, const Edition& edition, const Result& result) {
  const StoredRun& first = result.first();
  Assessment rules = assess_run(registry, edition, first);
  for (const StoredRun& run : result.runs) {
    const bool is_like_first = run.keys == first.keys && run.clients.memory_gib == first.clients.memory_gib &&
                               run.clients.accelerators_by_host == first.clients.accelerators_by_host;
    if (!is_like_first) keep_worse(rules, assess_run(registry, edition, run));
  }
  for (RuleCheck& check : checks_over_runs(edition, result)) rules.checks.push_back(std::move(check));
  rules.claimed = false;
  return rules;
}

bool claims_rules(const Registry& registry, const Edition& edition, const StoredRun& run) {
  const auto& stored = run.summary.rules;
  if (stored && (stored->claimed || rank_of_division(stored->division) > 0)) return true;
  return assess_run(registry, edition, run).division != "none";
}

}  // namespace feedbench

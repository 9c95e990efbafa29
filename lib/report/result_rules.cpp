#include "report/result_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "mlperf/division.hpp"

namespace feedbench {
namespace {

/// The fraction of the mean by which MLPerf Storage's rules let a run differ from the mean.
constexpr double kAllowedDeviation = 0.05;

/// Nothing for a single run, or for runs without the figure that must repeat.
std::optional<RuleCheck> check_repeatability(const Result& result) {
  const std::string& kinds_figure = result.first().kind->rules.repeated_figure;
  const std::string& key = kinds_figure.empty() ? result.first().summary.rate_figure : kinds_figure;
  const auto mean = value_of(result.figures, key);
  if (!mean || result.runs.size() < 2) return std::nullopt;
  double furthest = 0;
  for (const StoredRun& run : result.runs) {
    const double value = value_of(run.summary.figures, key).value_or(0);
    furthest = std::max(furthest, std::abs((value / *mean) - 1));
  }
  return RuleCheck{
      .name = "repeatability",
      .passed = furthest <= kAllowedDeviation,
      .detail = fmt::format("the furthest run is {:.1f}% from the mean; 5% is allowed", 100 * furthest)};
}

RuleCheck check_run_count(const Result& result, uint64_t needed) {
  RuleCheck check{.name = "runs",
                  .passed = result.longest_streak >= needed && !result.first().is_from_search(),
                  .detail = fmt::format("{} of {} runs", result.longest_streak, needed)};
  if (result.first().is_from_search()) {
    check.detail = "a run of a search is none of a result's runs; `run --runs` makes those";
  } else if (result.first().is_flat_out()) {
    check.passed = false;
    check.detail = "a flat-out run has no target, and is none of a result's runs";
  } else if (!result.met_goal()) {
    check.passed = false;
    check.detail = fmt::format("0 of {} runs met the target", needed);
  } else if (!result.failures_between.empty()) {
    Strings names;
    for (const StoredRun& run : result.failures_between) names.push_back(run.name);
    check.detail =
        fmt::format("the longest row has {} of the {} needed: {} missed the target or did not finish",
                    counted(result.longest_streak, "run"), needed, listed(names, "and"));
  }
  return check;
}

/// `needed` is the number of consecutive runs that the rules ask for, without the warm-up.
RuleCheck check_warm_up(const Result& result, uint64_t needed) {
  const StoredRun& first = result.first();
  RuleCheck check{.name = "warm-up"};
  if (const auto& warm_up = result.warm_up) {
    check.detail = "the runs do not say when they began";
    if (!warm_up->start || !first.start) return check;
    check.passed = *warm_up->start < *first.start;
    check.detail = fmt::format("{} came {} {}", warm_up->name, check.passed == true ? "before" : "only after",
                               first.name);
  } else if (result.longest_streak > needed) {
    check.passed = true;
    check.detail = fmt::format("{} came before {} more in a row", first.name, counted(needed, "run"));
  } else if (first.summary.zoned_start.empty()) {
    // Submissions, and bundles of the first release, need not hold their warm-up.
    check.detail = "none is among the results";
  } else {
    check.passed = false;
    check.detail = first.may_be_of_driver()
                       ? fmt::format(
                             "none came before the runs; the first of {} in a row that meet the target "
                             "is taken for it",
                             needed + 1)
                       : "none came before the runs; `run --runs` makes one";
  }
  return check;
}

/// Each run must have another value of the workload key `key`. The outcome is unknown if a run has no known
/// seed.
RuleCheck check_seeds(const Result& result, const std::string& key) {
  RuleCheck check{.name = "seeds", .detail = "the runs do not state their seeds"};
  std::map<std::string, std::string> names_by_seed;
  for (const StoredRun& run : result.runs) {
    // Another program may draw its seed outside the workload.
    if (!run.settings || (run.may_be_of_driver() && !run.keys.contains(key))) continue;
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
  double seconds_of_run;  ///< How long the run before the gap took.
};

/// The gaps between a result's runs, and after its warm-up. Nothing if a time that is needed was not
/// recorded.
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

/// `find_fault` says what is wrong with a gap, or returns the empty string. The first fault fails the check.
RuleCheck check_gaps(const Result& result, const char* name, const char* when_met,
                     std::string (*find_fault)(const Gap&)) {
  const auto gaps = gaps_of(result);
  if (!gaps) return {.name = name, .detail = "the runs do not say when they began and ended"};
  for (const Gap& gap : *gaps) {
    std::string fault = find_fault(gap);
    if (!fault.empty()) return {.name = name, .passed = false, .detail = std::move(fault)};
  }
  return {.name = name, .passed = true, .detail = when_met};
}

std::string describe_overlap(const Gap& gap) {
  if (gap.seconds >= 0) return {};
  return fmt::format("{} began {} before {} ended", gap.after->name, format_duration(-gap.seconds),
                     gap.before->name);
}

std::string describe_long_pause(const Gap& gap) {
  if (gap.seconds < gap.seconds_of_run) return {};
  return fmt::format("{} began {} after the end of {}, which took only {}", gap.after->name,
                     format_duration(gap.seconds), gap.before->name, format_duration(gap.seconds_of_run));
}

/// Checkpoint loads may be delayed by a hook script after the saves, or by running as a job of their own.
/// Nothing if neither happened.
std::optional<RuleCheck> check_pause_before_loads(const Result& result, double most_seconds) {
  std::vector<double> pauses;
  for (const StoredRun& run : result.runs) {
    if (run.seconds_before_loads) pauses.push_back(*run.seconds_before_loads);
  }
  for (const Gap& gap : gaps_of(result).value_or(std::vector<Gap>())) {
    const bool saves_before = value_of(gap.before->summary.figures, kSaveRateFigure).has_value();
    const bool saves_after = value_of(gap.after->summary.figures, kSaveRateFigure).has_value();
    if (saves_before && !saves_after) pauses.push_back(gap.seconds);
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
    const double value = value_of(result.figures, goal->figure).value_or(NAN);
    checks.push_back({.name = goal->label + " target",
                      .passed = result.met_goal(),
                      .detail = fmt::format("{}, which {}", goal->show(value), result.describe_goal())});
  }
  checks.push_back(check_run_count(result, edition.runs));
  if (const auto repeats = check_repeatability(result)) checks.push_back(*repeats);
  if (edition.warm_up_runs > 0) checks.push_back(check_warm_up(result, edition.runs));
  if (result.runs.size() < 2) return checks;
  const std::string& seed_key = result.first().kind->rules.seed_key;
  if (edition.seed_changes && !seed_key.empty()) checks.push_back(check_seeds(result, seed_key));
  if (edition.gaps_shorter_than_runs)
    checks.push_back(
        check_gaps(result, "gaps", "each gap is shorter than the run before it", describe_long_pause));
  return checks;
}

RuleChecks checks_over_runs(const Edition& edition, const Result& result) {
  const auto check_result = result.first().kind->rules.check_result;
  RuleChecks checks =
      check_result == nullptr ? checks_of_repeated_runs(edition, result) : check_result(result.figures);
  if (result.runs.size() > 1)
    checks.push_back(
        check_gaps(result, "no overlap", "each run began after the one before it ended", describe_overlap));
  if (edition.most_seconds_before_loads > 0) {
    if (const auto pause = check_pause_before_loads(result, edition.most_seconds_before_loads))
      checks.push_back(*pause);
  }
  return checks;
}

/// Orders the divisions: the stricter a division's rules, the higher its number.
int strictness_of(const StoredEnum<DivisionName>& division) {
  if (division == DivisionName::kClosed) return 2;
  if (division == DivisionName::kOpen) return 1;
  return 0;
}

/// Merges another run's assessment into `rules`, keeping the worse of each part. Runs of one result may
/// differ in their stage's settings, and in the client memory that was stated for them.
void keep_worse(Assessment& rules, const Assessment& other) {
  const bool has_lower_division = strictness_of(other.division) < strictness_of(rules.division);
  if (has_lower_division) rules.division = other.division;
  for (const RuleCheck& check : other.checks) {
    const auto kept = std::ranges::find(rules.checks, check.name, &RuleCheck::name);
    if (kept == rules.checks.end()) {
      rules.checks.push_back(check);
      continue;
    }
    const bool is_first_failure = check.passed == false && kept->passed != false;
    const bool is_worse = check.name == "division" ? has_lower_division : is_first_failure;
    if (is_worse) *kept = check;
  }
}

}  // namespace

Edition edition_of(const StoredRun& run, std::string name) {
  if (name.empty() && run.summary.rules) name = run.summary.rules->edition;
  if (name.empty()) name = run.recognized_edition.name;
  Edition edition = find_edition(name, run.workload);
  // The first release rounded down in every edition, as early drivers of v3.0 did. Such results were
  // accepted.
  if (run.is_by_first_release()) edition.run_rules.rounds_files_up = false;
  return edition;
}

std::string reason_for_edition(const StoredRun& run, const std::string& name) {
  if (!name.empty()) return kEditionIsNamed;
  if (run.summary.rules)
    return run.is_by_first_release() ? "the run has recorded it" : run.summary.rules->edition_choice.reason;
  return run.recognized_edition.name.empty() ? "the run has no sign of a later one"
                                             : run.recognized_edition.reason;
}

Assessment assess_run(const Registry& registry, const Edition& edition, const StoredRun& run) {
  if (!run.settings || !run.job) {
    return {.edition = edition.name,
            .division = DivisionName::kNone,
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
  if (stored && (stored->claimed || strictness_of(stored->division) > strictness_of(DivisionName::kNone)))
    return true;
  return assess_run(registry, edition, run).division != DivisionName::kNone;
}

}  // namespace feedbench

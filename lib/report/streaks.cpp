#include "streaks.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

/// The positions in a result's runs from `begin` up to, and not including, `end`.
struct Streak {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }
};

/// A search is meant to fail at some load, and a run without a start cannot be placed between others.
bool can_break_a_streak(const StoredRun& run) { return run.start && !run.is_from_search(); }

/// A warm-up must be of the same job and the same series as its result.
MatchKey warm_up_key(const Identity& identity) {
  MatchKey key = MatchKey::of_job(identity);
  key.exact["campaign"] = identity.campaign;
  return key;
}

/// The number of `runs`, which are in order of start, that began at or before `time`.
size_t count_begun(const std::vector<StoredRun>& runs, std::optional<double> time) {
  const auto first_later = std::ranges::upper_bound(runs, time, {}, &StoredRun::start);
  return static_cast<size_t>(first_later - runs.begin());
}

/// The longest stretch of `runs` with none of the `failures` inside it. Of equally long ones, the latest.
Streak find_longest_streak(const std::vector<StoredRun>& runs, const std::vector<StoredRun>& failures) {
  Streak longest;
  Streak current;
  for (size_t i = 0; i < runs.size(); ++i) {
    const bool follows_failure =
        i > 0 && count_begun(failures, runs[i - 1].start) < count_begun(failures, runs[i].start);
    if (follows_failure) current.begin = i;
    current.end = i + 1;
    if (current.size() >= longest.size()) longest = current;
  }
  return longest;
}

/// Averaging in passing runs from outside the streak would let a submitter choose among runs.
void keep_only_streak(Streak streak, Result& result, std::vector<Remark>& left_out) {
  const std::string reason =
      fmt::format("a run that missed its target or did not finish lies between it and {} in a row",
                  counted(streak.size(), "run"));
  std::vector<StoredRun> kept;
  for (size_t i = 0; i < result.runs.size(); ++i) {
    if (i >= streak.begin && i < streak.end) {
      kept.push_back(std::move(result.runs[i]));
    } else {
      left_out.push_back({.name = result.runs[i].name, .reason = reason});
    }
  }
  result.runs = std::move(kept);
  result.failures_between.clear();
}

/// Only a series marks its warm-up. Among other runs it shows as an unbroken streak that is longer than
/// needed. The first release averaged all of its own runs, and its bundles must give the same figures today.
bool starts_with_unmarked_warm_up(const Edition& edition, bool rules_claimed, const Result& result) {
  const StoredRun& first = result.first();
  const bool is_own_without_series =
      rules_claimed && !first.summary.campaign && !result.warm_up && !first.is_by_first_release();
  const bool is_unmarked = !first.is_by_feedbench() || is_own_without_series;
  return is_unmarked && edition.warm_up_runs > 0 && result.longest_streak > edition.runs &&
         result.failures_between.empty();
}

}  // namespace

StreakFinder::StreakFinder(const StoredTree& tree) : warm_ups_(tree.warm_ups) {
  for (const StoredRun& run : tree.failures) {
    if (can_break_a_streak(run)) failures_.push_back(run);
  }
  for (const StoredRun& run : tree.runs) {
    if (!run.summary.met_goal && can_break_a_streak(run)) failures_.push_back(run);
  }
  std::ranges::sort(failures_, {}, &StoredRun::start);
  for (const StoredRun& run : failures_) failure_index_.add(MatchKey::of_job(identity_of(run)));
  for (const StoredRun& run : warm_ups_) warm_up_index_.add(warm_up_key(identity_of(run)));
}

void StreakFinder::apply(const Edition& edition, bool rules_claimed, Result& result,
                         std::vector<Remark>& left_out) {
  result.runs_needed = edition.runs;
  // Runs that missed their goal are failures themselves, and do not interrupt each other.
  if (result.met_goal()) result.failures_between = find_failures_between(result);
  const Streak streak = find_longest_streak(result.runs, result.failures_between);
  result.longest_streak = streak.size();
  if (rules_claimed && streak.size() >= edition.runs) keep_only_streak(streak, result, left_out);

  result.warm_up = find_warm_up(result);
  if (starts_with_unmarked_warm_up(edition, rules_claimed, result)) {
    left_out.push_back(
        {.name = result.first().name,
         .reason = fmt::format("it is the warm-up, as the first of more than {} runs", edition.runs)});
    result.warm_up = result.first();
    result.runs.erase(result.runs.begin());
    result.longest_streak = result.runs.size();
  }
}

std::vector<StoredRun> StreakFinder::find_failures_between(const Result& result) {
  std::vector<StoredRun> between;
  if (!result.first().start) return between;
  const MatchKey key = MatchKey::of_job(result.identity);
  const size_t first_after_start = count_begun(failures_, result.first().start);
  auto found = failure_index_.find(key, first_after_start);
  while (found && failures_[*found].start < result.runs.back().start) {
    between.push_back(failures_[*found]);
    found = failure_index_.find(key, *found + 1);
  }
  return between;
}

std::optional<StoredRun> StreakFinder::find_warm_up(const Result& result) {
  const MatchKey key = warm_up_key(result.identity);
  std::optional<StoredRun> chosen;
  auto found = warm_up_index_.find(key);
  while (found) {
    const StoredRun& warm_up = warm_ups_[*found];
    if (!chosen || warm_up.start < result.first().start) chosen = warm_up;
    found = warm_up_index_.find(key, *found + 1);
  }
  return chosen;
}

}  // namespace feedbench

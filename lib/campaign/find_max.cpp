// The search of find-max, in four stages:
//
//   ceiling  Runs flat out, which says at about which level the search will end (ceiling_search.hpp).
//            Where the load is a rate, a trial at an endless rate says so.
//   narrow   Runs trials until a level that passes lies next to one that fails. A trial is one short job.
//            Where low levels may fail although higher ones pass, `climb` first looks for one that passes.
//   tune     Only if asked: doubles the kind's tuning key at the level that failed, and narrows again if that
//            level then passes.
//   confirm  Makes a full run at the highest level that passed, and steps down until a full run passes.
//
// search_jobs.hpp says what a level is, and launches the jobs.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ceiling_search.hpp"
#include "search_figures.hpp"
#include "search_text.hpp"

namespace feedbench {
namespace {

/// How many trials are aimed by estimate alone, before every other trial halves the range instead.
constexpr int kTrustedEstimates = 3;
/// The share by which the load falls after the first full run that fails, where its figure does not show the
/// limit. It doubles with each further one, since storage may sustain far less than it gives a short trial.
constexpr double kFirstStepDown = 0.02;
constexpr double kLargestStepDown = 0.16;
/// A load of this many times the measured capacity is expected to fail.
constexpr double kBeyondCapacity = 1.1;
/// Stands for the lowest failed level while none has failed. It lies above every level.
constexpr uint64_t kNoFailure = UINT64_MAX;

/// Decides which jobs a search runs. They must outlive this object.
class Searcher {
 public:
  Searcher(SearchJobs& jobs, bool tunes)
      : jobs_(jobs),
        record_(jobs.record()),
        goal_(record_.goal),
        tunes_(tunes),
        is_proportional_(jobs.guide()->is_proportional()),
        resolution_(jobs.guide()->resolution()) {}

  Search run() && {
    Search search;
    try {
      jobs_.survey();
      estimate_limit();
      if (jobs_.guide()->may_gain_from_load()) climb();
      narrow();
      while (tunes_ && has_failed_level()) {
        const bool passes_now = tune();
        if (!passes_now) break;
        narrow();
      }
      confirm();
      record_answer();
    } catch (const JobFailed& failed) {
      search.status = failed.status;
      search.error = failed.error;
      if (failed.error) record_.error = failed.error->text();
    }
    const bool is_out_of_time = search.error && search.error->code == ErrorCode::kOutOfTime;
    record_.status = is_out_of_time ? Status::kInterrupted : status_of(search.status);

    const Answer from_kind = jobs_.describe_end();
    record_.details = from_kind.json;
    if (record_.maximum) {
      search.conclusion = ceiling_line(record_) +
                          answer_lines(record_, *record_.maximum, jobs_.load_limit()) + from_kind.text +
                          cause_lines(record_, failure_.entry.load) + cache_lines(record_);
    }
    search.record = record_;
    note_bounds(search);
    return search;
  }

 private:
  /// Finds about where the search will end.
  void estimate_limit() {
    const std::optional<SearchBudget>& budget = jobs_.budget();
    if (!budget) {
      estimated_level_ = find_ceiling(jobs_);
      capacity_ = jobs_.measure_capacity();
    } else if (is_proportional_) {
      estimated_level_ = static_cast<uint64_t>(budget->capacity) / jobs_.load_at(1);
      if (jobs_.top_level() < *estimated_level_ / 2) {
        throw usage_error(fmt::format("the data and the clients allow {}, and the limit lies near {:.0f}",
                                      counted(jobs_.load_at(jobs_.top_level()), goal_.load.noun),
                                      budget->capacity));
      }
    } else {
      capacity_ = budget->capacity;
    }
  }

  void note_bounds(Search& search) const {
    // After a full run has failed, `highest_passed_` may be a level that has yet to run.
    for (const auto* runs : {&record_.trials, &record_.confirmations}) {
      for (const SearchRun& run : *runs) {
        if (run.passed && run.load <= jobs_.load_at(highest_passed_))
          search.highest_passed = std::max(search.highest_passed, run.load);
      }
    }
    if (!has_failed_level() || failure_.entry.bottleneck == kLimitedBySpace) return;
    search.lowest_failed = jobs_.load_at(lowest_failed_);
    search.verdict = failure_.verdict;
    if (!is_proportional_) return;
    const double share = std::clamp(load_factor_to_goal(goal_, failure_.entry.goal_value), 0.0, 1.0);
    search.estimate = static_cast<uint64_t>(share * static_cast<double>(failure_.entry.load));
  }

  /// Doubles the level from 1 until one passes, or a doubling gains too little. In that case all levels count
  /// as failed, and the best of them explains why.
  void climb() {
    std::optional<FinishedRun> best;
    for (uint64_t level = 1; level <= jobs_.top_level(); level *= 2) {
      const FinishedRun trial = jobs_.run_trial(level);
      if (trial.entry.passed) {
        learn_from(level, trial);
        return;
      }
      if (best && !has_gained(goal_, best->entry.goal_value, trial.entry.goal_value)) break;
      best = trial;
    }
    if (best) learn_from(1, *best);
  }

  /// Runs trials until the highest level that has passed is the top level, or lies next to one that has
  /// failed.
  void narrow() {
    int estimates_used = 0;
    while (highest_passed_ < jobs_.top_level() && has_room_below(lowest_failed_)) {
      if (estimated_level_) ++estimates_used;
      const uint64_t highest_untried = std::min(lowest_failed_ - 1, jobs_.top_level());
      const uint64_t level = std::clamp(aim(estimates_used), highest_passed_ + 1, highest_untried);
      try_level(level);
    }
  }

  /// Whether a level between the highest that has passed and `level` is worth a trial.
  [[nodiscard]] bool has_room_below(uint64_t level) const {
    const auto step = static_cast<uint64_t>(resolution_ * static_cast<double>(highest_passed_));
    return highest_passed_ + std::max<uint64_t>(step, 1) < level;
  }

  /// Runs a trial, and learns from it. Where a higher load stores more, the free space may be the limit.
  void try_level(uint64_t level) {
    try {
      learn_from(level, jobs_.run_trial(level));
    } catch (const JobFailed& failed) {
      const bool lacks_space = failed.error && failed.error->code == ErrorCode::kNoSpace;
      if (!lacks_space || goal_.load.key.empty() || highest_passed_ == 0) throw;
      jobs_.tell_of_lack_of_space(level);
      lowest_failed_ = level;
      failure_ = {.entry = {.bottleneck = kLimitedBySpace}};
    }
  }

  /// The level at which the next trial should run, which may lie outside the range that is still open.
  [[nodiscard]] uint64_t aim(int estimates_used) const {
    // Where the goal's figure does not follow the load in proportion, each estimate gains only one level. So
    // after a few estimates every other trial halves the range, or doubles the load while nothing has failed.
    const bool distrusts_estimate = estimates_used > kTrustedEstimates && estimates_used % 2 == 0;
    if (is_proportional_ && !distrusts_estimate)
      return estimated_level_.value_or(highest_passed_ * kGrowthFactor);
    if (has_failed_level()) return (highest_passed_ + lowest_failed_) / 2;
    const auto beyond_capacity = static_cast<uint64_t>(kBeyondCapacity * capacity_.value_or(0));
    return has_room_below(beyond_capacity) ? (highest_passed_ + beyond_capacity) / 2 : 2 * highest_passed_;
  }

  /// Moves one bound of the search to `level`, and estimates anew where the search will end.
  void learn_from(uint64_t level, const FinishedRun& run) {
    const double value = run.entry.goal_value;
    if (run.entry.passed) {
      highest_passed_ = level;
      if (!jobs_.guide()->shows_limit(value)) return;
    } else {
      lowest_failed_ = level;
      failure_ = run;
    }
    const double load_factor = is_proportional_ ? load_factor_to_goal(goal_, value) : 1 - step_down_;
    if (!std::isfinite(load_factor)) return;
    const double estimate = static_cast<double>(level) * load_factor;
    estimated_level_ =
        static_cast<uint64_t>(std::clamp(estimate, 0.0, static_cast<double>(jobs_.top_level())));
  }

  /// Doubles the tuned value at the lowest level that has failed, until that level passes or a doubling gains
  /// too little. Returns whether the level passes. If it does not, the tuned value is as it was before.
  bool tune() {
    std::optional<Tuning>& tunable = jobs_.tuning();
    if (!tunable) return false;
    Tuning& tuning = *tunable;
    const uint64_t value_before = tuning.value;
    const uint64_t level = lowest_failed_;
    double best_margin = goal_.margin(failure_.entry.goal_value);
    for (int doublings = 1; tuning.value * 2 <= tuning.most; ++doublings) {
      tuning.value = std::max<uint64_t>(tuning.value * 2, 1);
      // The kind's load limit may fall as the value rises: more reader threads need more steps.
      const auto limit = jobs_.guide()->load_limit();
      if (limit && limit->load < jobs_.load_at(level)) break;

      const FinishedRun trial = jobs_.run_trial(level);
      if (trial.entry.passed) {
        // What failed with the old value says nothing about the new one.
        estimated_level_.reset();
        lowest_failed_ = kNoFailure;
        learn_from(level, trial);
        return true;
      }
      const double margin = goal_.margin(trial.entry.goal_value);
      if (margin < best_margin + tuning.least_gain) {
        if (doublings == 1) withdraw_advice_to_raise(tuning.key);
        break;
      }
      best_margin = margin;
    }
    tuning.value = value_before;
    return false;
  }

  /// Takes back the verdict's promise that raising `key` will help. A whole trial in which the first doubling
  /// gained too little outweighs the few seconds for which the probes of --explain ran.
  void withdraw_advice_to_raise(const std::string& key) {
    Verdict& verdict = failure_.verdict;
    const bool promises_help = verdict.more_in_flight_helps == true && contains(verdict.advice, key);
    if (!promises_help) return;
    verdict.more_in_flight_helps.reset();
    verdict.advice.clear();
  }

  /// Makes full runs, from the highest level that has passed downwards, until one passes or no level is left.
  void confirm() {
    while (highest_passed_ > 0) {
      const uint64_t level = highest_passed_;
      const FinishedRun run = jobs_.run_in_full(level);
      if (run.entry.passed) return;

      learn_from(level, run);
      // However low the estimate is, level 1 gets its full run before the answer is 0.
      const uint64_t estimate = std::max<uint64_t>(estimated_level_.value_or(level), 1);
      highest_passed_ = std::min(level - 1, estimate);
      step_down_ = std::min(2 * step_down_, kLargestStepDown);
    }
  }

  void record_answer() {
    record_.maximum = {
        .load = jobs_.load_at(highest_passed_),
        .ranks = highest_passed_ == 0 ? 0 : jobs_.ranks_at(highest_passed_),
        .tuned_value = jobs_.tuned_value(),
        .limited_by = has_failed_level() ? failure_.entry.bottleneck : jobs_.top_level_reason()};
    if (has_failed_level() && failure_.entry.bottleneck != kLimitedBySpace)
      record_.verdict = failure_.verdict;
  }

  [[nodiscard]] bool has_failed_level() const { return lowest_failed_ != kNoFailure; }

  SearchJobs& jobs_;
  SearchRecord& record_;
  Goal goal_;
  bool tunes_;
  bool is_proportional_;
  double resolution_;
  std::optional<double> capacity_;
  double step_down_ = kFirstStepDown;
  uint64_t highest_passed_ = 0;              ///< A level; 0 while none has passed.
  uint64_t lowest_failed_ = kNoFailure;      ///< A level.
  FinishedRun failure_;                      ///< The run that failed at `lowest_failed_`.
  std::optional<uint64_t> estimated_level_;  ///< Where the goal should just be met, once a run has shown it.
};

}  // namespace

Search find_max(const Registry& registry, const JobRequest& request, const SearchOptions& options,
                const Launch& launch, const PrintLine& print_line) {
  SearchJobs jobs(registry, request, options, launch, print_line);
  return Searcher(jobs, options.tune).run();
}

std::string describe_search(const Registry& registry, const JobRequest& request,
                            const SearchOptions& options) {
  const Launch no_launch;
  const PrintLine no_lines;
  return SearchJobs(registry, request, options, no_launch, no_lines).describe_plan();
}

}  // namespace feedbench

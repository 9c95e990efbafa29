// The search of find-max, in three stages:
//
//   narrow   Runs trials until a level that passes lies next to one that fails. A trial is one short job.
//            Where low levels may fail although higher ones pass, `climb` first looks for one that passes.
//   tune     Only if asked: doubles the kind's tuning key at the level that failed, and narrows again if that
//            level then passes.
//   confirm  Makes a full run at the highest level that passed, and steps down until a full run passes.
//
// Every job clears the kernel's caches, but a file system's own cache and a server's survive that. So the
// trials go through the dataset in turn, and each reads the files that have gone unread for longest.
//
// The search counts in levels. Level N is N times the fewest ranks that fit both the hosts and the workload
// or, where the goal's load is a workload key, the value N for that key.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/files.hpp"
#include "campaign/campaign.hpp"
#include "results/campaign_folder.hpp"
#include "search_figures.hpp"
#include "search_text.hpp"

namespace feedbench {
namespace {

/// The factor from one trial's level to the next, while no trial has shown where the limit is.
constexpr uint64_t kGrowthFactor = 4;
/// How many trials are aimed by estimate alone, before every other trial halves the range instead.
constexpr int kTrustedEstimates = 3;
/// How often a trial that is not steady is repeated at twice its length.
constexpr int kMostDoublings = 3;
/// The highest load that is tried without --max-accelerators.
constexpr uint64_t kMostLoad = 1'000'000;
/// Stands for the lowest failed level while none has failed. It lies above every level.
constexpr uint64_t kNoFailure = UINT64_MAX;

/// Thrown inside the search when a job has failed or was interrupted. A missed goal is no such failure.
struct JobFailed {
  int status = 0;
  std::optional<Error> error;
};

/// A trial or a confirming run that has ended.
struct FinishedRun {
  SearchRun entry;  ///< For find-max.json.
  Verdict verdict;
  std::string line;  ///< To print.
};

bool is_any_host_cached(const Summary& summary) {
  return std::ranges::any_of(summary.hosts,
                             [](const HostSummary& host) { return host.served_from_cache == true; });
}

/// One search. The arguments of its constructor, but for the request, must outlive it.
class Searcher {
 public:
  /// Throws a usage error when the job cannot be searched on.
  Searcher(const Registry& registry, JobRequest request, const SearchOptions& options, const Launch& launch,
           const std::function<void(const std::string&)>& print_line)
      : registry_(registry),
        request_(std::move(request)),
        options_(options),
        launch_({.type = Campaign::Type::kSearch}, launch),
        print_line_(print_line) {
    // No job may gain from what an earlier one has cached, and a job that fails should say why.
    request_.options.clear_caches = CacheClearing::kBeforeEpoch;
    request_.options.explain = true;

    const auto guide = guide_for(request_);
    tuning_ = guide->tuning();
    survey_ = guide->survey();
    if (!survey_) learn_size(*guide);
    fewest_ranks_ = std::lcm<uint64_t, uint64_t>(options.hosts.size(), guide->rank_multiple());
    goal_ = plan_goal(*guide);
    load_per_level_ = load_is_ranks() ? fewest_ranks_ : 1;
    set_top_level();
    record_ = {.kind = request_.kind,
               .workload = request_.settings.name(),
               .hosts = options.hosts.size(),
               .simulated = registry.measured_backend(resolve_job(registry, request_)).traits.simulated,
               .labels = request_.options.labels,
               .start = zoned_timestamp(unix_time()),
               .goal = goal_,
               .tuned_noun = tuning_ ? tuning_->noun : ""};
  }

  Search run() && {
    int status = 0;
    try {
      if (survey_) run_survey(*survey_);
      if (guide_for(request_)->may_gain_from_load()) climb();
      narrow();
      while (options_.tune && has_failed_level()) {
        const bool passes_now = tune();
        if (!passes_now) break;
        narrow();
      }
      confirm();
      record_answer();
    } catch (const JobFailed& failed) {
      status = failed.status;
      if (failed.error) record_.error = failed.error->text();
    }
    record_.status = status_of(status);

    const Answer from_kind = describe_end();
    record_.details = from_kind.json;
    std::string conclusion;
    if (record_.maximum) {
      conclusion = answer_lines(record_, *record_.maximum, load_limit_) + from_kind.text +
                   cause_lines(record_, failure_.entry.load) + cache_lines(record_);
    }
    return {.record = std::move(record_), .conclusion = conclusion, .status = status};
  }

 private:
  /// Plans the first trial, and returns its goal.
  [[nodiscard]] Goal plan_goal(const SearchGuide& guide) const {
    const uint64_t hosts = options_.hosts.size();
    const Trial first_trial = survey_ ? *survey_ : guide.trial(fewest_ranks_, options_.probe_seconds, 0);
    JobRequest request = request_;
    for (const auto& assignment : first_trial.overrides) request.settings.apply(assignment);
    const Plan plan = plan_repeated(registry_, request, {.ranks = fewest_ranks_, .hosts = hosts}, "find-max");
    if (!plan.goal) {
      throw usage_error(fmt::format("a benchmark of the kind {} has no goal to search for", request_.kind),
                        "use `feedbench run`");
    }
    return *plan.goal;
  }

  /// Throws a usage error when the job's data is too small for any load.
  void learn_size(const SearchGuide& guide) {
    load_limit_ = guide.load_limit();
    files_ = guide.files();
    if (load_limit_ && load_limit_->load == 0) throw Error(load_limit_->too_low);
  }

  /// Has a job find the size of the data, and plans the search by that. Throws as `run_job` and `learn_size`
  /// do.
  void run_survey(const Trial& survey) {
    print_line_("A short job first finds the size of the data");
    JobRequest request = request_;
    request.options.ranks = ranks_at(1);
    request.options.explain = false;
    for (const auto& assignment : survey.overrides) request.settings.apply(assignment);
    const Outcome outcome =
        launch_(request, {.is_trial = true, .prints_storage = false, .result_is_message = true});
    if (outcome.status != 0) throw JobFailed{.status = outcome.status, .error = outcome.error};
    found_settings_ = outcome.summary.found_settings;
    learn_size(*guide_for(request_));
    set_top_level();
  }

  /// Sets the highest level to try, from --max-accelerators or the kind's load limit, whichever is lower.
  void set_top_level() {
    const uint64_t allowed_load = options_.most > 0 ? options_.most : kMostLoad;
    top_level_ = allowed_load / load_per_level_;
    top_level_reason_ = kLimitedByFlag;
    if (top_level_ == 0 && load_per_level_ > options_.hosts.size()) {
      throw usage_error(
          fmt::format("--max-accelerators is below the {} that fit the model and the hosts", load_per_level_),
          "raise it");
    }
    if (top_level_ == 0)
      throw usage_error("--max-accelerators is below the number of hosts", "raise it, or name fewer hosts");
    if (!load_limit_) return;

    const uint64_t limit_level = load_limit_->load / load_per_level_;
    if (limit_level == 0) throw Error(load_limit_->too_low);
    if (limit_level <= top_level_) {
      top_level_ = limit_level;
      top_level_reason_ = load_limit_->name;
    }
  }

  /// Doubles the level from 1 until one passes, or a doubling gains too little. In that case all levels count
  /// as failed, and the best of them explains why.
  void climb() {
    std::optional<FinishedRun> best;
    for (uint64_t level = 1; level <= top_level_; level *= 2) {
      const FinishedRun trial = run_trial(level);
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
    while (highest_passed_ < top_level_ && highest_passed_ + 1 < lowest_failed_) {
      if (estimated_level_) ++estimates_used;
      const uint64_t highest_untried = std::min(lowest_failed_ - 1, top_level_);
      const uint64_t level = std::clamp(aim(estimates_used), highest_passed_ + 1, highest_untried);
      const FinishedRun trial = run_trial(level);
      learn_from(level, trial);
    }
  }

  /// The level at which the next trial should run, which may lie outside the range that is still open.
  [[nodiscard]] uint64_t aim(int estimates_used) const {
    // Where the goal's figure does not follow the load in proportion, each estimate gains only one level. So
    // after a few estimates every other trial halves the range, or doubles the load while nothing has failed.
    const bool distrusts_estimate = estimates_used > kTrustedEstimates && estimates_used % 2 == 0;
    if (!distrusts_estimate) return estimated_level_.value_or(highest_passed_ * kGrowthFactor);
    if (!has_failed_level()) return 2 * highest_passed_;
    return (highest_passed_ + lowest_failed_) / 2;
  }

  /// Moves one bound of the search to `level`, and estimates anew where the search will end.
  void learn_from(uint64_t level, const FinishedRun& run) {
    const double value = run.entry.goal_value;
    if (run.entry.passed) {
      highest_passed_ = level;
      if (!guide_for(request_)->shows_limit(value)) return;
    } else {
      lowest_failed_ = level;
      failure_ = run;
    }
    const double load_factor = load_factor_to_goal(goal_, value);
    if (!std::isfinite(load_factor)) return;
    const double estimate = static_cast<double>(level) * load_factor;
    estimated_level_ = static_cast<uint64_t>(std::clamp(estimate, 0.0, static_cast<double>(top_level_)));
  }

  /// Doubles the tuned value at the lowest level that has failed, until that level passes or a doubling gains
  /// too little. Returns whether the level passes. If it does not, the tuned value is as it was before.
  bool tune() {
    if (!tuning_) return false;
    Tuning& tuning = *tuning_;
    const uint64_t value_before = tuning.value;
    const uint64_t level = lowest_failed_;
    double best_margin = goal_.margin(failure_.entry.goal_value);
    for (int doublings = 1; tuning.value * 2 <= tuning.most; ++doublings) {
      tuning.value = std::max<uint64_t>(tuning.value * 2, 1);
      // The kind's load limit may fall as the value rises: more reader threads need more steps.
      const auto limit = guide_for(tuned_request())->load_limit();
      if (limit && limit->load < load_at(level)) break;

      const FinishedRun trial = run_trial(level);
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
      const std::string folder = join_path(options_.folder, confirming_run_name(load_at(level)));
      const FinishedRun run = run_job(level, {}, folder);
      record_.confirmations.push_back(run.entry);
      print_line_(run.line);
      if (run.entry.passed) return;

      learn_from(level, run);
      // However low the estimate is, level 1 gets its full run before the answer is 0.
      const uint64_t estimate = std::max<uint64_t>(estimated_level_.value_or(level), 1);
      highest_passed_ = std::min(level - 1, estimate);
    }
  }

  void record_answer() {
    record_.maximum = {.load = load_at(highest_passed_),
                       .ranks = highest_passed_ == 0 ? 0 : ranks_at(highest_passed_),
                       .tuned_value = tuned_value(),
                       .limited_by = has_failed_level() ? failure_.entry.bottleneck : top_level_reason_};
    if (has_failed_level()) record_.verdict = failure_.verdict;
  }

  /// Runs a trial, and repeats it at twice the length while it is not steady, that is, while a longer job
  /// would give another figure. Only the last attempt is recorded and printed.
  FinishedRun run_trial(uint64_t level) {
    const auto guide = guide_for(tuned_request());
    for (int doublings = 0;; ++doublings) {
      const Trial trial = guide->trial(ranks_at(level), options_.probe_seconds, doublings);
      FinishedRun run = run_job(level, trial, std::nullopt);
      // After a miss by half of the threshold or more, a longer trial would only take longer to fail.
      const bool is_within_reach = goal_.margin(run.entry.goal_value) > -goal_.threshold / 2;
      const bool can_be_longer = trial.can_be_longer && doublings < kMostDoublings;
      if (!run.entry.steady && can_be_longer && is_within_reach) continue;

      record_.trials.push_back(run.entry);
      print_line_(run.line);
      return run;
    }
  }

  /// Launches one job and waits for it: a confirming run whose results go to `folder`, or without a folder a
  /// trial. Throws `JobFailed` unless the job is complete.
  FinishedRun run_job(uint64_t level, const Trial& shortening, const std::optional<std::string>& folder) {
    JobRequest request = tuned_request();
    request.options.ranks = ranks_at(level);
    if (!load_is_ranks()) request.settings.apply(fmt::format("{}={}", goal_.load.key, level));
    for (const auto& assignment : shortening.overrides) request.settings.apply(assignment);

    const bool trial = !folder.has_value();
    const bool moves_on = trial && files_ > 0;
    if (moves_on) request.options.files_passed = files_passed_;
    const bool reread = moves_on && files_passed_ + shortening.files > files_;
    const Outcome outcome = launch_(request, {.folder = folder,
                                              .is_trial = trial,
                                              .prints_storage = record_.trials.empty(),
                                              .result_is_message = true});
    if (outcome.status != 0) throw JobFailed{.status = outcome.status, .error = outcome.error};
    const Summary& summary = outcome.summary;
    files_passed_ += shortening.files + summary.files_probed;
    MemoryTotal memory;
    for (const HostSummary& host : summary.hosts) memory.add_host(host.boot_id, host.memory_gib);
    measured_memory_gib_ = memory.gib();

    const auto guide = guide_for(request);
    const Answer from_kind = guide->describe_run(summary);
    const Figure* rate = find_figure(summary.figures, guide->rate_figure(summary));
    if (rate != nullptr) record_.rate_unit = rate->unit;
    const double goal_value = value_of(summary.figures, goal_.figure).value_or(0);
    const SearchRun entry{.load = load_at(level),
                          .ranks = request.options.ranks,
                          .tuned_value = tuned_value(),
                          .goal_value = goal_value,
                          .rate = rate == nullptr ? 0 : rate->value,
                          .passed = has_passed(goal_, summary, shortening),
                          .steady = summary.steady,
                          .reread = reread,
                          .cached = is_any_host_cached(summary),
                          .bottleneck = summary.verdict.bottleneck,
                          .folder = folder,
                          .details = from_kind.json};
    return {.entry = entry, .verdict = summary.verdict, .line = run_line(record_, entry, from_kind.text)};
  }

  /// What the kind adds to the end of the search. Memory that the user has stated counts before measured
  /// memory.
  [[nodiscard]] Answer describe_end() const {
    const double stated_gib = request_.options.stated_memory_gib * static_cast<double>(options_.hosts.size());
    SearchEnd end{.request = request_,
                  .hosts = options_.hosts,
                  .client_memory_gib = stated_gib > 0 ? stated_gib : measured_memory_gib_};
    if (record_.maximum) end.load = record_.maximum->load;
    return guide_for(tuned_request())->describe_end(end);
  }

  /// The kind's guide for a job, or the default guide for a kind that has none.
  [[nodiscard]] std::unique_ptr<SearchGuide> guide_for(JobRequest request) const {
    const auto make_guide = registry_.kind(request.kind).search_guide;
    if (make_guide == nullptr) return std::make_unique<SearchGuide>();
    for (const auto& assignment : found_settings_) request.settings.apply(assignment);
    return make_guide(resolve_job(registry_, request), registry_);
  }

  /// The user's job, with the tuning key at its current value.
  [[nodiscard]] JobRequest tuned_request() const {
    JobRequest request = request_;
    if (options_.tune && tuning_) request.settings.apply(fmt::format("{}={}", tuning_->key, tuning_->value));
    return request;
  }

  [[nodiscard]] std::optional<uint64_t> tuned_value() const {
    return tuning_ ? std::optional(tuning_->value) : std::nullopt;
  }

  [[nodiscard]] bool load_is_ranks() const { return goal_.load.key.empty(); }
  [[nodiscard]] uint64_t load_at(uint64_t level) const { return level * load_per_level_; }
  [[nodiscard]] uint64_t ranks_at(uint64_t level) const {
    return load_is_ranks() ? load_at(level) : fewest_ranks_;
  }
  [[nodiscard]] bool has_failed_level() const { return lowest_failed_ != kNoFailure; }

  const Registry& registry_;
  JobRequest request_;
  const SearchOptions& options_;
  CampaignLaunch launch_;
  const std::function<void(const std::string&)>& print_line_;

  // These are fixed by the constructor, or by the survey if there is one.
  std::optional<Trial> survey_;
  Strings found_settings_;  ///< For the guides alone, since the jobs find the same for themselves.
  Goal goal_;
  std::optional<LoadLimit> load_limit_;
  uint64_t fewest_ranks_ = 1;
  uint64_t load_per_level_ = 1;
  uint64_t top_level_ = 0;        ///< The highest level that may be tried.
  std::string top_level_reason_;  ///< The value of `limited_by` if that level passes.
  uint64_t files_ = 0;            ///< That the trials go through in turn.

  // These change as the search goes on.
  std::optional<Tuning> tuning_;
  uint64_t highest_passed_ = 0;              ///< A level; 0 while none has passed.
  uint64_t lowest_failed_ = kNoFailure;      ///< A level.
  FinishedRun failure_;                      ///< The run that failed at `lowest_failed_`.
  std::optional<uint64_t> estimated_level_;  ///< Where the goal should just be met, once a run has shown it.
  double measured_memory_gib_ = 0;           ///< Of all hosts together, in the latest job.
  uint64_t files_passed_ = 0;                ///< By all trials so far. Past `files_` they have started over.
  SearchRecord record_;
};

}  // namespace

Search find_max(const Registry& registry, const JobRequest& request, const SearchOptions& options,
                const Launch& launch, const std::function<void(const std::string&)>& print_line) {
  return Searcher(registry, request, options, launch, print_line).run();
}

}  // namespace feedbench

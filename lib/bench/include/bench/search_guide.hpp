#pragma once

// What a kind of benchmark can tell find-max, which searches for the highest load that meets the kind's goal.
// The search runs trials, which are short jobs at one load each, and then confirms its answer with a full
// run.

#include "bench/job.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// What a command prints, in both of its forms.
struct Answer {
  std::string text;  ///< For people.
  std::string json;  ///< For --json or a result file: the text of a JSON object, or empty.
};

/// The highest load at which a workload can be measured, however fast the storage is.
struct LoadLimit {
  uint64_t load = 0;
  std::string name;         ///< The value of `limited_by` in find-max.json, for a search that ends here.
  std::string explanation;  ///< The sentence that is printed for a search that ends here.
  Error too_low;            ///< Thrown when even the search's lowest load lies above the limit.
};

/// A workload key that find-max may double, to get more out of each rank.
struct Tuning {
  std::string key;
  std::string noun;    ///< What the key counts, in the singular: "read thread".
  uint64_t value = 0;  ///< The key's value in the job.
  uint64_t most = 0;   ///< The search tries no higher value.
  /// The search stops doubling once a doubling improves the goal's figure by less than this, in its unit.
  double least_gain = 0;
};

/// How to shorten a job into a trial, which predicts whether the full run would meet the goal.
struct Trial {
  Strings overrides;           ///< Assignments of the form KEY=VALUE. With none, the trial is a full run.
  bool can_be_longer = false;  ///< Whether one more doubling would lengthen the trial.
  uint64_t files = 0;          ///< How many of `SearchGuide::files` it reads.
  /// Whether it fails without `Summary::goal_earned`, as a full run does. Otherwise its figure alone decides.
  bool must_earn_goal = false;
};

/// Where a search has ended.
struct SearchEnd {
  const JobRequest& request;  ///< The job that was searched on, without the tuned value.
  Strings hosts;
  /// The highest load that passed, or 0 if none did. Nothing for a search that is not complete.
  std::optional<uint64_t> load;
  double client_memory_gib = 0;  ///< Of all hosts together.
};

/// A kind's advice to find-max about one job. The defaults serve any kind: each trial is then a full run.
/// All methods are pure: they touch no storage and no cluster.
class SearchGuide {
 public:
  virtual ~SearchGuide() = default;

  /// For a job that learns the size of its data only when it starts: the shortest trial. The search runs it
  /// first, and then makes its guides from a job that has the trial's `Summary::found_settings`.
  [[nodiscard]] virtual std::optional<Trial> survey() const { return std::nullopt; }

  /// The limit that the workload itself puts on the load, if it has one.
  [[nodiscard]] virtual std::optional<LoadLimit> load_limit() const { return std::nullopt; }

  /// The key that the search may double, if the kind has one.
  [[nodiscard]] virtual std::optional<Tuning> tuning() const { return std::nullopt; }

  /// The number of which the job's ranks must be a multiple.
  [[nodiscard]] virtual uint64_t rank_multiple() const { return 1; }
  /// Whether a higher load may pass where the lowest fails.
  [[nodiscard]] virtual bool may_gain_from_load() const { return false; }

  /// A trial on `ranks` ranks that aims to last `seconds`, and twice as long for each of `doublings`. Throws
  /// a usage error if no run on those ranks could pass, whatever the storage.
  [[nodiscard]] virtual Trial trial(uint64_t /*ranks*/, double /*seconds*/, int /*doublings*/) const {
    return {};
  }

  /// A trial on `ranks` ranks that measures the ceiling (bench/ceiling.hpp), with the data for `seconds` of
  /// compute. Nothing where the ceiling does not say how many ranks will pass.
  [[nodiscard]] virtual std::optional<Trial> flat_out_trial(uint64_t /*ranks*/, double /*seconds*/) const {
    return std::nullopt;
  }

  /// Where the load is a rate: a trial of about `seconds` that takes requests as fast as they are answered.
  /// Its `rate_figure`, over its ranks, is the load beyond which no run keeps up, so the search begins there.
  [[nodiscard]] virtual std::optional<Trial> capacity_trial(double /*seconds*/) const { return std::nullopt; }
  /// The search ends when a load that has failed lies within this share above one that has passed.
  [[nodiscard]] virtual double resolution() const { return 0; }

  /// The stored files that the trials go through in turn, as `JobOptions::files_passed` tells them to, so
  /// that no cache holds what a trial reads. 0 where the trials do not move on.
  [[nodiscard]] virtual uint64_t files() const { return 0; }

  /// Whether this value of the goal's figure, from a run that passed, shows how near the limit is. If it
  /// does, the search aims its next trial by the value.
  [[nodiscard]] virtual bool shows_limit(double /*passing_value*/) const { return false; }

  /// Whether the goal's figure gets worse in proportion to the load at the limit, so that a run which fails
  /// shows where that is. A latency does not: the search then halves the range.
  [[nodiscard]] virtual bool is_proportional() const { return true; }

  /// The key of the figure that is shown as the rate of each trial and each full run.
  [[nodiscard]] virtual std::string rate_figure(const Summary& summary) const { return summary.rate_figure; }

  /// What the kind adds about one trial or full run: words to follow the goal's figure in the run's line, and
  /// members for the run's entry in find-max.json.
  [[nodiscard]] virtual Answer describe_run(const Summary& /*summary*/) const { return {}; }

  /// What the kind adds at the end of a search: lines to print, and members for find-max.json. It is asked of
  /// the guide whose job has the tuned value.
  [[nodiscard]] virtual Answer describe_end(const SearchEnd& /*end*/) const { return {}; }
};

}  // namespace feedbench

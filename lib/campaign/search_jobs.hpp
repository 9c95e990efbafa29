#pragma once

// The jobs of a search: which loads it may try, and how a job at one of them is made, launched and recorded.
// find_max.cpp decides which to run.
//
// A search counts in levels. Level N is N times the fewest ranks that fit both the hosts and the workload or,
// where the goal's load is a workload key, the value N for that key.
//
// Every job clears the kernel's caches, but a file system's own cache and a server's survive that. So the
// trials go through the dataset in turn, and each reads the files that have gone unread for longest.

#include "campaign/campaign.hpp"

namespace feedbench {

/// Thrown inside a search when a job has failed, was interrupted or has no time. A missed goal is no such
/// failure.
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

/// The jobs of one search. Each method that runs a job prints its line, adds it to the record, and throws
/// `JobFailed` unless the job is complete.
class SearchJobs {
 public:
  /// Throws a usage error when the job cannot be searched on. All but the request must outlive this object.
  SearchJobs(const Registry& registry, JobRequest request, const SearchOptions& options, const Launch& launch,
             const PrintLine& print_line);

  /// Where the size of the data is not known, has a job find it, and sets the top level by that. Throws a
  /// usage error when the data is too small for any load.
  void survey();
  /// Measures the ceiling with the ranks of that level. Nothing, and no job, for a kind that has none.
  std::optional<Ceiling> run_flat_out(uint64_t level);
  /// The load that a rank carries when its goal is left aside. Nothing, and no job, for a kind without such a
  /// trial. It is not recorded.
  std::optional<double> measure_capacity();
  /// Runs a trial, and repeats it at twice the length while it is not steady, that is, while a longer job
  /// would give another figure. Only the last attempt is recorded and printed.
  FinishedRun run_trial(uint64_t level);
  /// Makes a full run, in a results folder of its own.
  FinishedRun run_in_full(uint64_t level);
  /// Prints the line for a trial that had no room, which the record does not have.
  void tell_of_lack_of_space(uint64_t level) const;

  /// The kind's guide for the job with the tuning key at its current value.
  [[nodiscard]] std::unique_ptr<SearchGuide> guide() const { return guide_for(tuned_request()); }
  /// What the kind adds to the end of the search.
  [[nodiscard]] Answer describe_end() const;
  /// The lines of --dry-run.
  [[nodiscard]] std::string describe_plan() const;

  [[nodiscard]] uint64_t load_at(uint64_t level) const { return level * load_per_level_; }
  [[nodiscard]] uint64_t ranks_at(uint64_t level) const {
    return load_is_ranks() ? load_at(level) : fewest_ranks_;
  }
  /// The highest level that may be tried.
  [[nodiscard]] uint64_t top_level() const { return top_level_; }
  /// The value of `limited_by` if that level passes.
  [[nodiscard]] const std::string& top_level_reason() const { return top_level_reason_; }
  [[nodiscard]] const std::optional<LoadLimit>& load_limit() const { return load_limit_; }
  /// The key that the search may double. Later jobs get the value that it is given here.
  [[nodiscard]] std::optional<Tuning>& tuning() { return tuning_; }
  [[nodiscard]] std::optional<uint64_t> tuned_value() const {
    return tuning_ ? std::optional(tuning_->value) : std::nullopt;
  }
  [[nodiscard]] const std::optional<SearchBudget>& budget() const { return options_.budget; }
  /// The record so far, to which the search adds its answer.
  [[nodiscard]] SearchRecord& record() { return record_; }

 private:
  [[nodiscard]] Goal plan_goal(const SearchGuide& guide) const;
  void learn_size(const SearchGuide& guide);
  void set_top_level();
  [[nodiscard]] std::string describe_trials(uint64_t ranks) const;
  [[nodiscard]] JobRequest request_at(uint64_t level, const Trial& shortening) const;
  [[nodiscard]] double planned_seconds(const JobRequest& request) const;
  Outcome launch_within_budget(const JobRequest& request, WriterOptions results, const SearchBudget& budget);
  Summary launch(const JobRequest& request, const std::optional<std::string>& folder);
  FinishedRun run_job(uint64_t level, const Trial& shortening, const std::optional<std::string>& folder);
  [[nodiscard]] std::unique_ptr<SearchGuide> guide_for(JobRequest request) const;
  [[nodiscard]] JobRequest tuned_request() const;
  /// A flat-out trial leaves out less of its start than a paced one, and so needs less time.
  [[nodiscard]] double flat_out_seconds() const { return std::max(options_.probe_seconds / 2, 2.0); }
  [[nodiscard]] bool load_is_ranks() const { return record_.goal.load.key.empty(); }

  const Registry& registry_;
  JobRequest request_;
  const SearchOptions& options_;
  CampaignLaunch launch_;
  const PrintLine& print_line_;

  // These are fixed by the constructor, or by the survey if there is one.
  std::optional<Trial> survey_;
  Strings found_settings_;  ///< For the guides alone, since the jobs find the same for themselves.
  std::optional<LoadLimit> load_limit_;
  uint64_t fewest_ranks_ = 1;
  uint64_t load_per_level_ = 1;
  uint64_t top_level_ = 0;
  std::string top_level_reason_;
  uint64_t files_ = 0;  ///< That the trials go through in turn.

  // These change as the search goes on.
  std::optional<Tuning> tuning_;
  bool has_launched_ = false;
  double seconds_besides_ = 0;      ///< Under a budget: what the latest job took besides its planned time.
  double measured_memory_gib_ = 0;  ///< Of all hosts together, in the latest job.
  uint64_t files_passed_ = 0;       ///< By all trials so far. Past `files_` they have started over.
  SearchRecord record_;
};

}  // namespace feedbench

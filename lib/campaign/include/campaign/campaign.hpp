#pragma once

// A campaign is work that takes several jobs, one after another: the series of --runs, the search of
// find-max, or a sweep (campaign/sweep.hpp). It runs where the command was typed, sees only summaries and
// goals, and knows no kind of benchmark.

#include "results/search_record.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// Launches a job on the ranks that its options name, and waits for the job to end.
using Launch = std::function<Outcome(const JobRequest& request, const WriterOptions& results)>;

/// Returns the plan of a job that is to run several times. Throws a usage error when the job measures
/// nothing, cannot run at this scale, or leaves nothing for a second job to run on. `command` is the command
/// or flag that would repeat the job, for the error's text.
Plan plan_repeated(const Registry& registry, const JobRequest& request, const Scale& scale,
                   std::string_view command);

/// The storage under each folder, as the first job of a campaign that used the folder has found it.
class KnownMounts {
 public:
  /// Throws if a known folder is now on other storage. Otherwise it learns the new ones.
  void check_and_add(const std::vector<MountedFolder>& folders);

 private:
  std::map<std::string, MountedFolder> by_path_;
};

/// Launches the jobs of one campaign, and checks that each folder stays on the same storage. Not thread-safe.
class CampaignLaunch {
 public:
  /// Draws an id for a campaign that has none. `mounts` are those of any runs before a stop. `launch` must
  /// outlive this object.
  CampaignLaunch(Campaign campaign, const Launch& launch, KnownMounts mounts = {});

  /// Runs the next job, whose result is marked as part of the campaign. The outcome is a failure, which has
  /// been printed, if the job finds other mounts than an earlier job did, or misses data that was there.
  Outcome operator()(JobRequest request, WriterOptions results);

  /// Whether a job has failed because it found other mounts.
  [[nodiscard]] bool has_found_other_storage() const { return has_found_other_storage_; }

  /// The id that the summaries of this campaign's jobs share.
  [[nodiscard]] const std::string& id() const { return campaign_.id; }

 private:
  Campaign campaign_;
  const Launch& launch_;
  bool has_launched_ = false;
  bool has_found_other_storage_ = false;
  KnownMounts mounts_;
  std::string sample_counts_;  ///< From the first job that has counted the dataset.
};

/// When a job clears the clients' caches, to complete "they are …".
std::string_view describe_clearing(const JobRequest& request);

/// How a series or a sweep repeats its jobs.
struct Repetition {
  uint64_t runs = 0;
  bool starts_over = false;  ///< One that was stopped in the same folder is not resumed.
  /// What the runs depend on besides their requests, such as hosts and labels. It is only compared.
  std::string circumstances;
};

/// How a series or a sweep has ended.
struct SeriesEnd {
  std::string id;  ///< The campaign's.
  /// The exit status of the run that failed, if one did. Otherwise the highest of the measured runs.
  int status = 0;
  std::optional<Error> error;  ///< Of the run that failed, if one did. It has been printed.
};

/// Makes the measured runs, each in a folder of its own below `results.folder`, with the warm-up runs, seeds
/// and cache clearing that the job's edition of the rules asks for. If the same series was stopped in that
/// folder, it goes on where the rules allow that. Any other series there is moved aside. Stops at the first
/// run that fails or is interrupted; a missed goal does not stop the series.
SeriesEnd run_series(const Registry& registry, JobRequest request, WriterOptions results,
                     const Repetition& repetition, const Launch& launch);

/// The lines of `--dry-run` that say what `run_series` would do with the job, and for how long.
std::string describe_series(const Registry& registry, const JobRequest& request, const Scale& scale,
                            uint64_t runs);

/// For a search that has only so much time, on storage whose throughput has been measured.
struct SearchBudget {
  /// No job starts that is likely to end later, and one that would is stopped.
  Instant deadline;
  double seconds_besides = 0;  ///< What the first job is likely to take besides its planned time.
  /// The load that would use up that throughput. It takes the place of the search's own flat-out trials.
  double capacity = 0;
  bool explains = true;  ///< A job that misses its goal may take the time to find out why.
};

/// The flags of find-max.
struct SearchOptions {
  Strings hosts;      ///< The clients; at least one.
  uint64_t most = 0;  ///< The highest load to try; 0 means a million.
  /// How long a trial aims to last, before any doubling.
  double probe_seconds = 0;
  bool tune = false;      ///< Whether the search may double the kind's `Tuning` key.
  std::string folder;     ///< Gets a results folder for each confirming run. Trials leave no files.
  JobOutput::Append log;  ///< If it is set, it gets the log of each trial.
  std::optional<SearchBudget> budget;
};

/// Shows the user a line, with or without its newline.
using PrintLine = std::function<void(const std::string& line)>;

/// How a search has ended.
struct Search {
  SearchRecord record;
  std::string conclusion;  ///< Lines to print. Empty unless the search is complete.
  int status = 0;          ///< The exit status of the job that failed, if one did. There is then no answer.
  std::optional<Error> error;  ///< Of that job, or `kOutOfTime` for a search that its budget has ended.

  // How far it has come, whether or not it is complete.
  uint64_t highest_passed = 0;            ///< A load; 0 if none has passed.
  std::optional<uint64_t> lowest_failed;  ///< A load.
  std::optional<Verdict> verdict;         ///< At that load.
  /// The load at which the goal's figure would just be met, where it follows the load in proportion.
  std::optional<uint64_t> estimate;
};

/// Searches for the highest load that meets the job's goal, with short jobs called trials, and confirms the
/// answer with a full run. Where the load is the number of ranks, it tries only multiples of the number of
/// hosts and of `SearchGuide::rank_multiple`. `print_line` gets one line for each trial and each confirming
/// run, as that run ends.
///
/// Throws a usage error, before any launch, when the job cannot be searched on, or under a budget could come
/// nowhere near the capacity. A job that fails ends the search, and the record keeps the runs up to then.
Search find_max(const Registry& registry, const JobRequest& request, const SearchOptions& options,
                const Launch& launch, const PrintLine& print_line);

/// The lines of --dry-run for `find_max`. Throws its usage errors.
std::string describe_search(const Registry& registry, const JobRequest& request,
                            const SearchOptions& options);

}  // namespace feedbench

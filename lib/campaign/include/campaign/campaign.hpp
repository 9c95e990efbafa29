#pragma once

// Work that takes several jobs, one after another. It sees their summaries and goals, and knows no kind.

#include "results/search_record.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// Launches a job on the ranks that its options name, and waits for it.
using Launch = std::function<Outcome(const JobRequest& request, const WriterOptions& results)>;

/// Throws a usage error when a job cannot run at this scale, or leaves nothing for a second one to run on.
/// `command` names what would repeat it. Returns its plan.
Plan plan_repeated(const Registry& registry, const JobRequest& request, const Scale& scale,
                   std::string_view command);

/// Launches jobs one after another on the same storage, as one series or search.
class CampaignLaunch {
 public:
  /// `launch` must outlive it.
  CampaignLaunch(Campaign::Type type, const Launch& launch);

  /// Marks the job's result as part of the campaign. A job fails if it finds other storage than the
  /// first did, or misses data that was there.
  Outcome operator()(const JobRequest& request, WriterOptions results);
  [[nodiscard]] const std::string& id() const { return campaign_.id; }

 private:
  Campaign campaign_;
  const Launch& launch_;
  std::optional<std::vector<MountedFolder>> first_folders_;
};

struct SeriesEnd {
  std::string id;
  int status = 0;
  std::optional<Error> error;  ///< Of the run that failed, if one did. It has been printed.
};

/// Makes a whole result in `results.folder`: the warm-up, seeds and cache clearing that the job's edition
/// asks for, and `runs` runs. An earlier series there moves aside. Stops at the first run that fails.
SeriesEnd run_series(const Registry& registry, JobRequest request, WriterOptions results, uint64_t runs,
                     const Launch& launch);

struct SearchOptions {
  Strings hosts;
  uint64_t most = 0;  ///< Of the load; 0 is no limit.
  double probe_seconds = 0;
  bool tune = false;
  std::string folder;  ///< For the confirming runs.
};

struct Search {
  SearchRecord record;
  std::string conclusion;  ///< Lines, for a complete search.
  int status = 0;          ///< Of the job that failed, if one did. The search has then found nothing.
};

/// Searches for the highest load that meets the job's goal. Where the load is ranks, it goes in steps of one
/// a host. `tell` gets a line for each probe and each confirming run as it ends.
Search find_max(const Registry& registry, const JobRequest& request, const SearchOptions& options,
                const Launch& launch, const std::function<void(const std::string&)>& tell);

}  // namespace feedbench

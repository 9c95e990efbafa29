// `run --runs`: a series of runs of one job, which together make one result.

#include <fmt/format.h>

#include "base/files.hpp"
#include "campaign/campaign.hpp"
#include "config/parse.hpp"
#include "mlperf/edition.hpp"
#include "results/campaign_folder.hpp"

namespace feedbench {
namespace {

/// The job's own seed, if each run of the series is to have the next seed after it. That takes an edition
/// which asks for it, and a kind which has a `seed_key`.
std::optional<int64_t> first_changing_seed(const JobRequest& request, const Edition& edition,
                                           const std::string& seed_key) {
  if (!edition.seed_changes || seed_key.empty()) return std::nullopt;
  constexpr double kLargestSeed = 1e18;  // Leaves room in an int64_t for the runs that follow.
  // The seed is no path, so the folder against which relative paths are resolved does not matter.
  const Values values = request.settings.values("/");
  return parse_whole(values.text(seed_key), Unit::kNone, 0, kLargestSeed);
}

/// The user and the edition may each ask for caches to be cleared. The more frequent clearing holds.
CacheClearing clearing_in_series(const JobRequest& request, const Edition& edition) {
  return std::max(request.options.clear_caches, edition.clear_caches);
}

std::string_view describe_clearing(CacheClearing clearing) {
  switch (clearing) {
    case CacheClearing::kBeforeRun:
      return "cleared before each run";
    case CacheClearing::kBeforeEpoch:
      return "cleared before each epoch";
    case CacheClearing::kNever:
      break;
  }
  return "never cleared";
}

}  // namespace

std::string describe_series(const Registry& /*registry*/, const JobRequest& request, const Scale& /*scale*/,
                            uint64_t runs) {
  const Edition edition = find_edition(request.options.edition, request.settings.name());
  std::string count = counted(runs, "run");
  if (edition.warm_up_runs > 0)
    count = fmt::format("{} and {}", counted(edition.warm_up_runs, "warm-up"), count);
  return fmt::format("Series:    {}, each as above; the clients' page caches are {}\n", count,
                     describe_clearing(clearing_in_series(request, edition)));
}

SeriesEnd run_series(const Registry& registry, JobRequest request, WriterOptions results, uint64_t runs,
                     const Launch& launch) {
  const Edition edition = find_edition(request.options.edition, request.settings.name());
  const std::string& seed_key = registry.kind(request.kind).rules.seed_key;
  const std::optional<int64_t> first_seed = first_changing_seed(request, edition, seed_key);
  request.options.clear_caches = clearing_in_series(request, edition);

  const Logger log = terminal_logger(request.options.verbosity);
  const std::string folder = results.folder.value_or(".");
  const CampaignFolder held_folder(folder, Campaign::Type::kSeries);
  if (!held_folder.moved_to().empty()) {
    log.write_verbatim(LogLevel::kInfo,
                       "note: the earlier runs in this folder are now in " + held_folder.moved_to());
  }

  CampaignLaunch launch_next(Campaign::Type::kSeries, launch);
  int highest_status = 0;
  for (uint64_t index = 0; index < edition.warm_up_runs + runs; ++index) {
    // The warm-up runs come first. They and the measured runs are each numbered from 1.
    const bool is_warm_up = index < edition.warm_up_runs;
    const uint64_t number = is_warm_up ? index + 1 : index + 1 - edition.warm_up_runs;
    results.warm_up = is_warm_up;
    results.folder = join_path(folder, series_run_name(is_warm_up, number));
    if (first_seed) request.settings.apply(fmt::format("{}={}", seed_key, *first_seed + index));

    log.write_verbatim(LogLevel::kInfo,
                       is_warm_up ? "Warm-up run" : fmt::format("Run {} of {}", number, runs));
    const Outcome outcome = launch_next(request, results);
    if (status_of(outcome.status) != Status::kComplete)
      return {.id = launch_next.id(), .status = outcome.status, .error = outcome.error};
    if (!is_warm_up) highest_status = std::max(highest_status, outcome.status);
  }
  return {.id = launch_next.id(), .status = highest_status};
}

}  // namespace feedbench

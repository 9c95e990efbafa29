// --runs: a series of runs of one job, which together make one result.

#include <fmt/format.h>

#include "bench/cache_settings.hpp"
#include "config/parse.hpp"
#include "mlperf/edition.hpp"
#include "planned_runs.hpp"
#include "results/campaign_folder.hpp"

namespace feedbench {
namespace {

bool is_flat_out(const JobRequest& request) {
  return request.settings.values("/").get<FlatOutSettings>().is_on;
}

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

/// The user and the edition may each ask for caches to be cleared. The more frequent clearing holds. A
/// flat-out run is outside the rules, and clears them in its own way.
JobRequest with_clearing_of_series(JobRequest request, const Edition& edition) {
  if (is_flat_out(request)) return request;
  request.options.clear_caches = std::max(request.options.clear_caches, edition.clear_caches);
  return request;
}

/// The rules ask for no warm-up of a kind whose results are not several runs in a row.
uint64_t warm_up_runs_of(const Kind& kind, const Edition& edition) {
  return kind.rules.check_result == nullptr ? edition.warm_up_runs : 0;
}

void note_kept_caches(const JobRequest& request, const Edition& edition) {
  const bool has_rules = has(edition.workloads, request.settings.name());
  const bool keeps_caches = request.settings.values("/").get<CacheSettings>().keeps_caches;
  if (!has_rules || !keeps_caches || edition.clear_caches == CacheClearing::kNever) return;
  terminal_logger(request.options.verbosity)
      .write_verbatim(
          LogLevel::kInfo,
          fmt::format(
              "note: the {} rules ask for the clients' caches to be cleared, which is now left to you",
              edition.name));
}

}  // namespace

std::string describe_series(const Registry& registry, const JobRequest& request, const Scale& scale,
                            uint64_t runs) {
  const Edition edition = find_edition(request.options.edition, request.settings.name());
  const uint64_t warm_ups = warm_up_runs_of(registry.kind(request.kind), edition);
  std::string count = counted(runs, "run");
  if (warm_ups > 0) count = fmt::format("{} and {}", counted(warm_ups, "warm-up"), count);
  std::optional<double> seconds = plan_repeated(registry, request, scale, "--runs").seconds;
  if (seconds) *seconds *= static_cast<double>(warm_ups + runs);
  return fmt::format("Series:    {}, each as above; the clients' page caches are {}\n", count,
                     describe_clearing(with_clearing_of_series(request, edition))) +
         total_time_line(warm_ups + runs, seconds, is_flat_out(request));
}

SeriesEnd run_series(const Registry& registry, JobRequest request, WriterOptions results,
                     const Repetition& repetition, const Launch& launch) {
  const Edition edition = find_edition(request.options.edition, request.settings.name());
  const Kind& kind = registry.kind(request.kind);
  const std::optional<int64_t> first_seed = first_changing_seed(request, edition, kind.rules.seed_key);
  const uint64_t warm_ups = warm_up_runs_of(kind, edition);
  request = with_clearing_of_series(std::move(request), edition);
  note_kept_caches(request, edition);

  const auto plan_run = [&](uint64_t index) {
    // The warm-up runs come first. They and the measured runs are each numbered from 1.
    const bool is_warm_up = index < warm_ups;
    const uint64_t number = is_warm_up ? index + 1 : index + 1 - warm_ups;
    PlannedRun run{.name = series_run_name(is_warm_up, number),
                   .title = is_warm_up ? "Warm-up run" : fmt::format("Run {} of {}", number, repetition.runs),
                   .request = request,
                   .is_warm_up = is_warm_up};
    if (first_seed)
      run.request.settings.apply(fmt::format("{}={}", kind.rules.seed_key, *first_seed + index));
    return run;
  };
  const RunPlan plan{
      .count = warm_ups + repetition.runs, .run = plan_run, .fingerprint = fingerprint_of(registry, request)};
  return make_runs(registry, plan, repetition, std::move(results), launch);
}

}  // namespace feedbench

// What a series and a search share: checking that a job can be repeated, and launching the repeats.

#include "campaign/campaign.hpp"

#include <fmt/format.h>

#include "base/random.hpp"
#include "bench/cache_settings.hpp"
#include "bench/mounts.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {
namespace {

/// Turns an outcome into a failure if the job ran on other mounts than an earlier one. The job
/// itself may notice nothing: one that only writes works just as well on the disk below a mount that has
/// gone.
void fail_on_other_storage(Outcome& outcome, KnownMounts& mounts, const Logger& log) {
  try {
    mounts.check_and_add(outcome.summary.folders);
  } catch (const Error& error) {
    log.write_verbatim(LogLevel::kError, error.text());
    outcome.status = error.status;
    outcome.error = error;
  }
}

}  // namespace

Plan plan_repeated(const Registry& registry, const JobRequest& request, const Scale& scale,
                   std::string_view command) {
  const Job job = resolve_and_complete(registry, request);
  const Kind& kind = registry.kind(job.kind);
  if (kind.role != Kind::Role::kMeasures) {
    throw usage_error(
        fmt::format("{} needs a workload that measures, and this is of the kind {}", command, kind.name),
        "leave the keys kind and workflow to the command");
  }
  Plan plan = kind.make(job, registry)->plan(scale);
  if (!plan.fix_to_repeat.empty())
    throw usage_error(fmt::format("{} reads the dataset many times", command), plan.fix_to_repeat);
  return plan;
}

std::string_view describe_clearing(const JobRequest& request) {
  const Values values = request.settings.values("/");
  if (values.get<CacheSettings>().keeps_caches) return "never cleared";
  const CacheClearing clearing = request.options.clear_caches;
  if (request.kind == kCheckpointKind)
    return clearing == CacheClearing::kNever ? "cleared of each load's files" : "cleared before each load";
  if (clearing == CacheClearing::kBeforeEpoch) return "cleared before each epoch";
  if (values.get<FlatOutSettings>().is_on)
    return "cleared of the dataset before each epoch, or wholly if it has over 20,000 files";
  return clearing == CacheClearing::kBeforeRun ? "cleared before each run" : "never cleared";
}

void KnownMounts::check_and_add(const std::vector<MountedFolder>& folders) {
  for (const MountedFolder& folder : folders) {
    MountedFolder known = by_path_.emplace(folder.path, folder).first->second;
    // A summary stores no device, which need not be the same after a reboot either.
    known.mount.device = folder.mount.device;
    check_same_mounts({known}, {folder});
  }
}

CampaignLaunch::CampaignLaunch(Campaign campaign, const Launch& launch, KnownMounts mounts)
    : campaign_(std::move(campaign)), launch_(launch), mounts_(std::move(mounts)) {
  if (campaign_.id.empty()) campaign_.id = fmt::format("{:016x}", fresh_seed());
}

Outcome CampaignLaunch::operator()(JobRequest request, WriterOptions results) {
  const Logger log = terminal_logger(request.options.verbosity);
  results.campaign = campaign_;
  // The jobs of a sweep may read different datasets.
  if (campaign_.type != Campaign::Type::kSweep) request.options.sample_counts = sample_counts_;
  Outcome outcome = launch_(request, results);
  if (!outcome.summary.sample_counts.empty()) sample_counts_ = outcome.summary.sample_counts;
  const bool is_first = !has_launched_;
  has_launched_ = true;
  if (!outcome.error) {
    fail_on_other_storage(outcome, mounts_, log);
    has_found_other_storage_ = outcome.error.has_value();
  } else if (!is_first && outcome.status == kExitUsage && outcome.error->code == ErrorCode::kNotFound) {
    // The first job found its data, so data that is missing now is a failure of the storage, and no usage
    // error.
    log.write_verbatim(LogLevel::kError,
                       "note: that data was there a moment ago: check that the storage is still mounted");
    outcome.status = kExitFailed;
    outcome.error->status = kExitFailed;
  }
  return outcome;
}

}  // namespace feedbench

#include "mlperf/subset.hpp"

#include <fmt/core.h>

#include <map>

namespace feedbench {
namespace {

constexpr uint64_t kSubsetRanks = 8;

/// The copies of each model in the job that the rules describe, or 0 for any other workload.
uint64_t copies_in_full_job(const std::string& workload) {
  static const std::map<std::string, uint64_t> copies{
      {"llama3-8b", 8}, {"llama3-70b", 8}, {"llama3-405b", 2}, {"llama3-1t", 2}};
  return copies.contains(workload) ? copies.at(workload) : 0;
}

}  // namespace

Strings subset_overrides(const Settings& settings, uint64_t ranks) {
  const uint64_t copies = settings.is_builtin() ? copies_in_full_job(settings.name()) : 0;
  // Eight ranks are the whole job of the smallest model.
  if (ranks != kSubsetRanks || copies == 0 || settings.name() == "llama3-8b") return {};
  return {"checkpoint.mode=subset", fmt::format("model.parallelism.data={}", copies)};
}

std::string objection_to_ranks(const ModelRanks& job, const std::string& workload,
                               std::string_view category) {
  const uint64_t copies = copies_in_full_job(workload);
  if (copies == 0) return workload + " is no workload of checkpoints";
  const uint64_t full = job.group * copies;
  const bool whole = !job.subset || job.copies * job.group == job.ranks;
  if (whole && (job.ranks == full || (category == "open" && job.ranks > full))) return {};
  if (job.subset && job.ranks == kSubsetRanks && job.copies == copies) return {};

  const std::string asked = whole ? counted(job.ranks, "rank")
                                  : fmt::format("a subset of {} with model.parallelism.data={}",
                                                counted(job.ranks, "rank"), job.copies);
  const std::string subset =
      full == kSubsetRanks
          ? ""
          : fmt::format(", or on {} as a subset with model.parallelism.data={}", kSubsetRanks, copies);
  return fmt::format("the {} category runs {} on {} ranks{}{}, and not on {}", category, workload, full,
                     category == "open" ? " or more" : "", subset, asked);
}

}  // namespace feedbench

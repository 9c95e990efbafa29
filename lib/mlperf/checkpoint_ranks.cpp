#include "mlperf/checkpoint_ranks.hpp"

#include <fmt/format.h>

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
  if (ranks != kSubsetRanks || !settings.is_builtin()) return {};
  // Eight ranks are the full job of the smallest model.
  if (settings.name() == "llama3-8b") return {};
  const uint64_t copies = copies_in_full_job(settings.name());
  if (copies == 0) return {};
  return {"checkpoint.mode=subset", fmt::format("model.parallelism.data={}", copies)};
}

std::string objection_to_ranks(const ModelRanks& job, const std::string& workload, DivisionName division) {
  const uint64_t copies = copies_in_full_job(workload);
  if (copies == 0) return workload + " is no workload of checkpoints";
  const uint64_t full_job_ranks = job.ranks_per_copy * copies;
  const bool allows_more_ranks = division == DivisionName::kOpen;

  // A subset that has all the ranks of its job writes the same files as that job.
  const bool is_whole_job = !job.subset || job.stated_copies * job.ranks_per_copy == job.ranks;
  const bool has_allowed_ranks =
      allows_more_ranks ? job.ranks >= full_job_ranks : job.ranks == full_job_ranks;
  if (is_whole_job && has_allowed_ranks) return {};
  const bool is_allowed_subset = job.subset && job.ranks == kSubsetRanks && job.stated_copies == copies;
  if (is_allowed_subset) return {};

  std::string allowed = fmt::format("{} ranks", full_job_ranks);
  if (allows_more_ranks) allowed += " or more";
  if (full_job_ranks != kSubsetRanks)
    allowed += fmt::format(", or on {} as a subset with model.parallelism.data={}", kSubsetRanks, copies);
  std::string asked = counted(job.ranks, "rank");
  if (!is_whole_job)
    asked = fmt::format("a subset of {} with model.parallelism.data={}", asked, job.stated_copies);
  return fmt::format("the {} category runs {} on {}, and not on {}", name_of(division), workload, allowed,
                     asked);
}

RuleCheck check_ranks_per_host(const Clients& clients, const RunRules& rules) {
  const uint64_t too_few = rules.too_few_checkpoint_ranks_per_host;
  return {
      .name = "ranks per host",
      .passed = clients.accelerators > too_few * clients.hosts,
      .detail = fmt::format("{} on {}, where the closed division asks for more than {} a host",
                            counted(clients.accelerators, "rank"), counted(clients.hosts, "host"), too_few)};
}

RuleCheck check_checkpoint_counts(uint64_t saves, uint64_t loads, const RunRules& rules) {
  const auto is_allowed = [&](uint64_t count) { return count == 0 || count == rules.checkpoints_per_run; };
  return {.name = "checkpoints per run",
          .passed = is_allowed(saves) && is_allowed(loads),
          .detail = fmt::format("{} and {}, where a run must make {} or none of each", counted(saves, "save"),
                                counted(loads, "load"), rules.checkpoints_per_run)};
}

}  // namespace feedbench

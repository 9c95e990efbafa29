#include <fmt/core.h>

#include "base/files.hpp"
#include "campaign/campaign.hpp"
#include "config/parse.hpp"
#include "mlperf/edition.hpp"

namespace feedbench {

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

int run_series(const Registry& registry, JobRequest request, WriterOptions results, uint64_t runs,
               const Launch& launch) {
  const Edition edition = find_edition(request.options.edition, request.settings.name());
  const std::string folder = results.folder.value_or(".");
  const std::string& seed_key = registry.kind(request.kind).rules.seed_key;
  const bool seed_changes = edition.seed_changes && !seed_key.empty();
  const int64_t first_seed =
      seed_changes ? parse_whole(request.settings.values("/").text(seed_key), Unit::kNone, 0, 1e18) : 0;
  request.options.clear_caches = std::max(request.options.clear_caches, edition.clear_caches);
  int status = 0;
  for (uint64_t index = 0; index < edition.warm_up_runs + runs; ++index) {
    results.warm_up = index < edition.warm_up_runs;
    const uint64_t number = results.warm_up ? index + 1 : index + 1 - edition.warm_up_runs;
    results.folder = join_path(folder, fmt::format("{}{}", results.warm_up ? "warm-up" : "run", number));
    if (seed_changes) request.settings.apply(fmt::format("{}={}", seed_key, first_seed + index));
    Console(false).message(results.warm_up ? "Warm-up run\n" : fmt::format("Run {} of {}\n", number, runs));
    const int ended = launch(request, results).status;
    if (ended != 0 && ended != kExitMissedTarget) return ended;
    if (!results.warm_up) status = std::max(status, ended);
  }
  return status;
}

}  // namespace feedbench

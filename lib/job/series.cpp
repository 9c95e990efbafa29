#include "job/series.hpp"

#include <fmt/core.h>

namespace feedbench {

int run_series(Job job, RecorderOptions recording, uint64_t runs, const Launch& launch) {
  const Edition edition = find_edition(job.edition, job.settings.name());
  const std::string folder = recording.folder.value_or(".");
  const uint64_t seed = job.workload().train.seed;
  job.clear_caches = std::max(job.clear_caches, edition.clear_caches);
  int status = 0;
  for (uint64_t index = 0; index < edition.warm_up_runs + runs; ++index) {
    recording.warm_up = index < edition.warm_up_runs;
    const uint64_t number = recording.warm_up ? index + 1 : index + 1 - edition.warm_up_runs;
    recording.folder = join_path(folder, fmt::format("{}{}", recording.warm_up ? "warm-up" : "run", number));
    if (edition.seed_changes) job.settings.apply(fmt::format("train.seed={}", seed + index));
    Console(false).message(recording.warm_up ? "Warm-up run\n" : fmt::format("Run {} of {}\n", number, runs));
    const int ended = launch(job, recording).status;
    if (ended != 0 && ended != kExitMissedTarget) return ended;
    if (!recording.warm_up) status = std::max(status, ended);
  }
  return status;
}

}  // namespace feedbench

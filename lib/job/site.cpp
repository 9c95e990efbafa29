#include "site.hpp"

#include <fmt/core.h>

#include "os/limits.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

/// Shuffles send any file to any host, so each host's ranks go through all of them.
void evict_files(const Training& t) {
  const auto evict = [&](const FileSet& files, uint64_t count) {
    for (uint64_t index = t.placement.local_rank; index < count; index += t.placement.local_ranks)
      t.storage.evict(files.path(index));
  };
  evict(t.catalog.train, t.workload.dataset.train_files);
  if (t.workload.workflow.evaluation) evict(t.catalog.valid, t.workload.dataset.eval_files);
}

}  // namespace

void run_site_command(const Job& job, Cluster& cluster, const Placement& placement,
                      const std::map<std::string, std::string>& variables) {
  if (job.site_command.empty()) return;
  together(cluster, [&] {
    if (placement.local_rank != 0) return;
    // The outer shell gets SIGTERM when this rank dies, however it dies, and takes its process group along.
    const std::string script =
        fmt::format("trap 'kill -KILL 0' TERM; cd {} 2>/dev/null; /bin/sh -c {} & wait $!",
                    shell_quote(job.base_folder), shell_quote(job.site_command));
    const Completed done = run_command({{"/bin/sh", "-c", script}, variables}, std::nullopt);
    if (done.status == 0) return;
    const std::string said = done.output + done.errors;
    throw failure(fmt::format("`{}` exited with status {}: {}", job.site_command, done.status.value_or(-1),
                              trim(said.substr(said.size() - std::min<size_t>(said.size(), 1000)))),
                  "make it work on every host, or leave it out");
  });
}

std::string prepare_epoch(const Job& job, const Training& training, uint64_t epoch) {
  Cluster& cluster = training.cluster;
  run_site_command(job, cluster, training.placement, {{"FEEDBENCH_EPOCH", std::to_string(epoch)}});
  const bool clears = job.clear_caches == CacheClearing::kBeforeEpoch ||
                      (job.clear_caches == CacheClearing::kBeforeRun && epoch == 1);
  if (!clears || is_address(training.workload.dataset.folder) || !training.workload.has_files())
    return "none";
  const bool refused = training.placement.local_rank == 0 && !drop_kernel_caches();
  if (cluster.meet({}, refused).failed) together(cluster, [&] { evict_files(training); });
  return refused ? "file_by_file" : "kernel";
}

}  // namespace feedbench

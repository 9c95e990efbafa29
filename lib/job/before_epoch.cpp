#include "before_epoch.hpp"

#include <fmt/core.h>

#include "base/process.hpp"
#include "cluster/values.hpp"
#include "host/limits.hpp"

namespace feedbench {
namespace {

void run_site_command(const Job& job, uint64_t epoch) {
  // The outer shell gets SIGTERM when this rank dies, however it dies, and takes its process group along.
  const std::string script =
      fmt::format("trap 'kill -KILL 0' TERM; cd {} 2>/dev/null; /bin/sh -c {} & wait $!",
                  shell_quote(job.base_folder), shell_quote(job.before_epoch));
  const Completed done =
      run_command({{"/bin/sh", "-c", script}, {{"FEEDBENCH_EPOCH", std::to_string(epoch)}}}, std::nullopt);
  if (done.status == 0) return;
  const std::string said = done.output + done.errors;
  throw failure(fmt::format("the --before-epoch command exited with status {}: {}", done.status.value_or(-1),
                            trim(said.substr(said.size() - std::min<size_t>(said.size(), 1000)))),
                "make it work on every host, or leave it out");
}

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

std::string prepare_epoch(const Job& job, const Training& training, uint64_t epoch) {
  Cluster& cluster = training.cluster;
  const bool leader = training.placement.local_rank == 0;
  if (!job.before_epoch.empty()) {
    together(cluster, [&] {
      if (leader) run_site_command(job, epoch);
    });
  }
  if (!job.drop_caches || training.workload.simulated()) return "none";
  const bool refused = leader && !drop_kernel_caches();
  if (cluster.meet({}, refused).failed) together(cluster, [&] { evict_files(training); });
  return refused ? "file_by_file" : "kernel";
}

}  // namespace feedbench

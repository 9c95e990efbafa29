#include "checkpointing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "checkpoint/schedule.hpp"
#include "checks.hpp"
#include "cluster/values.hpp"
#include "os/limits.hpp"
#include "site.hpp"

namespace feedbench {
namespace {

/// Whose files a rank loads under a rank shift: with ranks in order of hosts, the one that is a host further
/// on.
uint64_t rank_on_next_host(const Census& census, int rank) {
  std::vector<uint64_t> order(census.host_of.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint64_t r) { return std::pair(census.host_of[r], r); });
  std::vector<uint64_t> sizes(census.hostnames.size());
  for (const uint64_t host : census.host_of) ++sizes[host];
  const auto place = static_cast<uint64_t>(std::ranges::find(order, rank) - order.begin());
  return order[(place + std::ranges::max(sizes)) % order.size()];
}

class Phases {
 public:
  Phases(const Job& job, const Workload& workload, Checkpoints& checkpoints, const Mount& mount,
         const Rank& rank)
      : job_(job),
        workload_(workload),
        checkpoints_(checkpoints),
        mount_(mount),
        rank_(rank),
        cluster_(rank.cluster),
        placement_(rank.census.placement(cluster_.rank())) {}

  void save() {
    const Strings names = planned_saves(workload_, 0);
    for (size_t i = 0; i < names.size(); ++i) {
      pause_before(i);
      post(checkpoint_result(names[i], checkpoints_.save(names[i])));
    }
  }

  void run_site_command_between() {
    if (job_.site_command.empty()) return;
    const Instant start = cluster_.meet(Clock::now(), false).latest;
    run_site_command(job_, cluster_, placement_, {});
    post(SiteCommandDone{to_seconds(Clock::now() - start)});
  }

  void load() {
    const uint64_t loads = workload_.checkpoint.loads;
    if (loads == 0) return;
    const Strings names = checkpoints_.available();
    if (names.size() < loads) {
      warn(fmt::format("{} go round only {}, which a cache in the storage may serve the second time",
                       counted(loads, "load"), counted(names.size(), "checkpoint")));
    }
    const bool shift = workload_.checkpoint.rank_shift;
    if (shift && placement_.hosts == 1) warn("checkpoint.recovery_rank_shift has no other host to shift to");
    const uint64_t saver = shift ? rank_on_next_host(rank_.census, cluster_.rank()) : cluster_.rank();
    for (uint64_t i = 0; i < loads; ++i) {
      pause_before(i);
      load_one(names[i % names.size()], saver);
    }
  }

 private:
  void post(const Event& event) const {
    on_rank_zero(cluster_, [&] { rank_.events.post(event); });
  }
  void warn(const std::string& text) const { post(Note{Note::Kind::kWarning, text}); }
  void pause_before(uint64_t index) const {
    if (index > 0) sleep_until(Clock::now() + from_seconds(workload_.checkpoint.seconds_between));
  }

  void load_one(const std::string& name, uint64_t saver) {
    const bool leader = placement_.local_rank == 0;
    HostEpoch own{.bytes_read = total_bytes(checkpoints_.layout().files_of(saver))};
    const Transfer transfer = checkpoints_.load(name, saver, [&] {
      own.cache_clearing = leader && job_.clear_caches != CacheClearing::kNever && drop_kernel_caches()
                               ? "kernel"
                               : "file_by_file";
      if (leader) own.usage = host_usage(mount_);
      own.cpu_seconds = process_cpu_seconds();
    });
    if (leader) own.usage = host_usage(mount_) - own.usage;
    own.cpu_seconds = process_cpu_seconds() - own.cpu_seconds;
    own.memory_bytes = process_memory_bytes();
    CheckpointResult result = checkpoint_result(name, transfer);
    result.loaded = true;
    result.hosts.resize(placement_.hosts);
    gather_each(cluster_, std::pair(own, leader), [&](int from, const std::pair<HostEpoch, bool>& part) {
      result.hosts[rank_.census.host_of[from]].add_rank(part.first, part.second);
    });
    post(result);
  }

  const Job& job_;
  const Workload& workload_;
  Checkpoints& checkpoints_;
  const Mount& mount_;
  const Rank& rank_;
  Cluster& cluster_;
  Placement placement_;
};

}  // namespace

void check_saves(const Workload& workload, Checkpoints& checkpoints, const Strings& names, const Rank& rank) {
  const Placement place = rank.census.placement(rank.cluster.rank());
  const double count = checkpoints.check(names, place.local_rank == 0);
  together(rank.cluster, [&] {
    if (place.local_rank != 0) return;
    const std::string& folder = workload.checkpoint.folder;
    Activities::Watch watch(rank.activities, folder);
    const Mount mount = watch.during("looking at", [&] { return mount_of(folder); });
    // A disk of this machine gets the files of this machine's ranks alone.
    CheckpointFiles files;
    for (size_t other = 0; other < rank.census.host_of.size(); ++other) {
      const bool here = rank.census.machines[rank.census.host_of[other]] == rank.census.machines[place.host];
      if (here || !mount.is_local()) files.merge(checkpoints.layout().files_of(other));
    }
    watch.during("looking at", [&] {
      check_space(folder, count * static_cast<double>(total_bytes(files)),
                  static_cast<uint64_t>(count) * files.size(), "the checkpoints");
    });
  });
}

void save_and_load(const Job& job, const Workload& workload, Checkpoints& checkpoints, const Mount& mount,
                   const Rank& rank) {
  Phases phases(job, workload, checkpoints, mount, rank);
  phases.save();
  phases.run_site_command_between();
  phases.load();
}

}  // namespace feedbench

#include "bench/listed_mounts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/name_list.hpp"
#include "dataset/dataset.hpp"

namespace feedbench {
namespace {

/// How many of the first `ranks` in the line have the same mount as the one at `place`.
uint64_t ranks_dealt(uint64_t ranks, uint64_t mounts, uint64_t place) {
  const bool is_in_last_round = place % mounts < ranks % mounts;
  return (ranks / mounts) + (is_in_last_round ? 1 : 0);
}

}  // namespace

Strings listed_folders(const Job& job) {
  Strings paths;
  for (const Location& folder : job.folders) {
    if (folder.key == job.folders.front().key) paths.push_back(folder.path);
  }
  return paths;
}

std::vector<MountedFolder> listed_folders(const std::vector<MountedFolder>& folders) {
  std::vector<MountedFolder> measured;
  for (const MountedFolder& folder : folders) {
    if (folder.key == folders.front().key) measured.push_back(folder);
  }
  return measured;
}

MountShare mount_share(const Job& job, const Topology& topology, int rank) {
  const uint64_t mounts = std::max<uint64_t>(listed_folders(job).size(), 1);
  const Placement placement = topology.placement(rank);
  const auto on_earlier_hosts = static_cast<uint64_t>(
      std::ranges::count_if(topology.host_of, [&](uint64_t host) { return host < placement.host; }));
  return {.mount = (on_earlier_hosts + placement.local_rank) % mounts,
          .local_rank = placement.local_rank / mounts,
          .local_ranks = ranks_dealt(placement.local_ranks, mounts, placement.local_rank)};
}

Job job_through_mount(Job job, uint64_t mount) {
  if (mount == 0) return job;
  Strings paths = listed_folders(job);
  std::swap(paths.front(), paths.at(mount));
  job.values.set(job.folders.front().key, text_of_names(paths));
  return job;
}

std::vector<Mount> mounts_used_by(const Joined& world, size_t host) {
  const HostRanks& own = world.hosts.at(host);
  const size_t mounts = listed_folders(world.folders).size();
  if (mounts < 2) return {own.facts.data_mount};
  size_t on_earlier_hosts = 0;
  for (size_t earlier = 0; earlier < host; ++earlier) on_earlier_hosts += world.hosts[earlier].ranks.size();
  std::vector<Mount> used;
  for (size_t local_rank = 0; local_rank < std::min(own.ranks.size(), mounts); ++local_rank)
    used.push_back(own.mounts.at((on_earlier_hosts + local_rank) % mounts));
  return used;
}

std::string describe_dealing(const Job& job, uint64_t ranks) {
  const Strings paths = listed_folders(job);
  if (paths.size() < 2) return {};
  Strings parts;
  for (size_t mount = 0; mount < paths.size(); ++mount) {
    const uint64_t dealt = ranks_dealt(ranks, paths.size(), mount);
    parts.push_back(fmt::format("{} on {}", counted(dealt, "rank"), paths[mount]));
  }
  return fmt::format("Mounts:    {}\n", join(parts, ", "));
}

Strings warnings_of_unused_mounts(const Job& job, uint64_t ranks) {
  const Strings paths = listed_folders(job);
  if (ranks >= paths.size()) return {};
  const Strings unused(paths.begin() + static_cast<ptrdiff_t>(ranks), paths.end());
  return {fmt::format("no rank uses {}, since each rank uses one mount, and this job has {} for {} mounts",
                      listed(unused, "or"), counted(ranks, "rank"), paths.size())};
}

Strings warnings_of_mistyped_list(const Job& job) {
  const Strings paths = listed_folders(job);
  if (paths.size() != 1 || job.folders.front().key != kDataFolderKey) return {};
  if (!contains(paths.front(), ",/")) return {};
  return {fmt::format("{} is taken as one folder. Several mounts are listed as [/a,/b]", paths.front())};
}

Strings warnings_of_repeated_mounts(const Joined& world) {
  const std::vector<MountedFolder> folders = listed_folders(world.folders);
  for (const HostRanks& host : world.hosts) {
    std::map<std::string, std::string> path_by_device;
    for (size_t index = 0; index < folders.size(); ++index) {
      const Mount& mount = host.mounts.at(index);
      const auto [earlier, is_new] = path_by_device.emplace(mount.device, folders[index].path);
      if (is_new) continue;
      return {fmt::format(
          "two of the listed folders are on one file system, and so share its connections and its cache: {} "
          "has {} and {} on {} from {}. Check that each is a mount of its own",
          host.facts.hostname, earlier->second, folders[index].path, mount.type, mount.source)};
    }
  }
  return {};
}

std::vector<MountSummary> summarize_mounts(const Run& run, const Phases& phases) {
  const std::vector<MountedFolder> folders = listed_folders(run.world.folders);
  if (folders.size() < 2) return {};
  const double seconds = total_seconds(phases);
  const auto mib_per_second = [&](uint64_t bytes) {
    return seconds > 0 ? static_cast<double>(bytes) / kMiB / seconds : 0;
  };
  std::vector<MountSummary> mounts;
  for (size_t index = 0; index < folders.size(); ++index) {
    MountUse use;
    for (const Phase* phase : phases) {
      if (!phase->mounts.empty()) use.add(phase->mounts.at(index));
    }
    mounts.push_back(
        {.path = folders[index].path,
         .ranks = ranks_dealt(run.world.ranks(), folders.size(), index),
         .bytes_read = use.bytes_read,
         .read_mib_per_second = mib_per_second(use.bytes_read),
         .mean_read_seconds = use.read_seconds / static_cast<double>(std::max<uint64_t>(use.reads, 1)),
         .bytes_written = use.bytes_written,
         .write_mib_per_second = mib_per_second(use.bytes_written)});
  }
  return mounts;
}

std::string describe_use(const MountSummary& mount) {
  const std::string ranks = counted(mount.ranks, "rank");
  if (mount.bytes_written > 0) {
    return fmt::format("{} wrote {} at {:.1f} MiB/s", ranks,
                       format_bytes(static_cast<double>(mount.bytes_written)), mount.write_mib_per_second);
  }
  if (mount.bytes_read == 0) return ranks + ", no data";
  return fmt::format("{} read {} at {:.1f} MiB/s; a read took {} on average", ranks,
                     format_bytes(static_cast<double>(mount.bytes_read)), mount.read_mib_per_second,
                     format_duration(mount.mean_read_seconds));
}

}  // namespace feedbench

#pragma once

// A job may reach the folder that it measures through several mounts, one for each server address or network
// port. Its key then lists them, and they are the first entries of `Job::folders`, all with that key.
//
// Each rank uses one of them, for the whole job. The ranks are lined up host by host, and take the mounts in
// turn. So the numbers of ranks on any two mounts differ by at most one, on each host and in the whole job.
// Rank 0 has the first mount, through which it keeps the lease and the manifest.
//
// Nothing here touches storage or is collective. bench/same_data.hpp checks what the mounts show.

#include "bench/job.hpp"
#include "bench/summary.hpp"
#include "bench/topology.hpp"

namespace feedbench {

/// The paths by which a job reaches the folder that it measures. Empty only for a job without a kind.
Strings listed_folders(const Job& job);
/// The same of a job's `Joined::folders` or `Summary::folders`, with the storage under each.
std::vector<MountedFolder> listed_folders(const std::vector<MountedFolder>& folders);

/// A rank's part in the listed mounts.
struct MountShare {
  uint64_t mount = 0;        ///< The index of the rank's mount in the list.
  uint64_t local_rank = 0;   ///< The rank's index among those of its host that use this mount.
  uint64_t local_ranks = 1;  ///< How many ranks of its host use this mount.
};
/// With one folder, all ranks share mount 0.
MountShare mount_share(const Job& job, const Topology& topology, int rank);

/// The job as a rank with that mount runs it. The key's list begins with that mount, so all code that takes
/// the first entry for the folder goes through it. `Job::folders` keeps its order.
Job job_through_mount(Job job, uint64_t mount);

/// What a host has under the listed folders that its ranks use. `host` is an index into `world.hosts`.
std::vector<Mount> mounts_used_by(const Joined& world, size_t host);

/// The line of --dry-run that deals so many ranks over the mounts, with its newline. Empty for one folder.
std::string describe_dealing(const Job& job, uint64_t ranks);
/// A warning if so many ranks leave a mount unused.
Strings warnings_of_unused_mounts(const Job& job, uint64_t ranks);
/// A warning if the one data folder reads like a list without its brackets, as /mnt/a,/mnt/b does.
Strings warnings_of_mistyped_list(const Job& job);
/// A warning if a host has two of the folders on one file system, so that listing both gains nothing.
Strings warnings_of_repeated_mounts(const Joined& world);

/// Each mount's part in the phases. Empty for one folder.
std::vector<MountSummary> summarize_mounts(const Run& run, const Phases& phases);

/// How the line on a mount begins, in the closing lines and the log. Its path and ": " follow.
constexpr std::string_view kMountLineOpening = "Mount ";
/// The rest of that line: the mount's ranks and rates.
std::string describe_use(const MountSummary& mount);

}  // namespace feedbench

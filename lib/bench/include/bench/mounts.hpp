#pragma once

// Which storage a job's folders really lie on. A mount that is absent leaves a folder of the same name on the
// disk below it, which would be measured in its place. No function here is collective.

#include "base/activity.hpp"
#include "bench/events.hpp"
#include "bench/job.hpp"

namespace feedbench {

/// What this host has under each of the job's folders, or would have once they are made. For a job with no
/// kind, that is the folder in which the command was typed.
std::vector<MountedFolder> find_mounts(const Registry& registry, const Job& job, Activities& activities);

/// Throws `kNotFound` unless each folder lies on storage that one of `expected` names. Those are the
/// values of --expect-mount. If there are none, any storage will do.
void check_mounts(const std::vector<MountedFolder>& folders, const Strings& expected, Activities& activities);

/// Throws `kIo` if a folder now lies on other storage than it did. Both lists come from `find_mounts`.
void check_same_mounts(const std::vector<MountedFolder>& before, const std::vector<MountedFolder>& now);

/// Whether this host is one of the job's, and has `path` on the file system that the job measures.
bool is_on_measured_mount(const std::string& path, const Joined& world);

/// A line for each folder that names the storage under it, without a newline.
Strings describe_mounts(const Joined& world);

/// Such as "nfs4 from server:/data, mounted at /mnt/data", or a back end and its endpoint.
std::string describe_storage(const Mount& mount);

/// A warning for each folder under which the hosts differ in the type of file system or the mount point.
Strings warnings_of_unlike_mounts(const Joined& world);

}  // namespace feedbench

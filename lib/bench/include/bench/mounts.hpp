#pragma once

// Which storage a job's folders really lie on. A mount that is absent leaves a folder of the same name on the
// disk below it, which would be measured in its place.

#include "base/activity.hpp"
#include "bench/events.hpp"
#include "bench/job.hpp"

namespace feedbench {

/// What this host has under each of the job's folders, or would have once they are made. For a job with no
/// kind, that is the folder in which the command was typed.
std::vector<MountedFolder> find_mounts(const Registry& registry, const Job& job, Activities& activities);

/// Throws unless each folder lies on storage that one of `expected` names. With none, any will do.
void check_mounts(const std::vector<MountedFolder>& folders, const Strings& expected, Activities& activities);

/// Throws if a folder now lies on other storage than it did.
void check_same_mounts(const std::vector<MountedFolder>& before, const std::vector<MountedFolder>& now);

/// Lines that name the storage under each folder.
Strings describe_mounts(const Joined& world);

/// One for each folder under which the hosts do not all have the same type of file system and mount point.
Strings warnings_of_unlike_mounts(const Joined& world);

}  // namespace feedbench

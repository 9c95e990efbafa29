#pragma once

// What this module's own sources need from the kernel's mount table, besides `mount_of`.

#include <string>
#include <vector>

namespace feedbench {

/// A mount of a cgroup hierarchy.
struct CgroupMount {
  std::string point;
  std::string root;  ///< The cgroup that is seen at `point`, as /proc/self/cgroup would name it.
};

/// The mounts of the version 1 hierarchy that has this controller or, for an empty name, of version 2.
std::vector<CgroupMount> cgroup_mounts(const std::string& controller);

}  // namespace feedbench

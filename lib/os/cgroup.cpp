#include "cgroup.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "mount_table.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

/// The folders of this process's cgroup and of those above it, in that order.
using CgroupChain = Strings;

/// The folders that lie `depth` levels below `top`.
Strings folders_below(const std::string& top, size_t depth) {
  Strings folders{top};
  for (size_t level = 0; level < depth; ++level) {
    Strings deeper;
    for (const std::string& folder : folders) {
      for (const std::string& name : names_in(folder)) {
        if (path_exists(join_path(folder, name) + "/.")) deeper.push_back(join_path(folder, name));
      }
    }
    folders = std::move(deeper);
  }
  return folders;
}

/// The folder under `mount` of this process's cgroup, which the kernel calls `group`. Nothing if the mount
/// does not show it.
std::optional<std::string> folder_of_group(const CgroupMount& mount, const std::string& group) {
  const std::string below = group == "/" ? "" : group;
  const std::string root = mount.root == "/" ? "" : mount.root;
  if ((below + "/").starts_with(root + "/")) return mount.point + below.substr(root.size());

  // A mount from outside a cgroup namespace has a root such as "/../..", which keeps the names to itself.
  const Strings steps = split(root, "/");
  if (!std::ranges::all_of(steps, [](const std::string& step) { return step == ".."; })) return std::nullopt;
  for (const std::string& top : folders_below(mount.point, steps.size())) {
    if (has(lines_of(top + below + "/cgroup.procs"), std::to_string(getpid()))) return top + below;
  }
  return std::nullopt;
}

/// The longest chain that any mount of a hierarchy shows. `controller` is empty for version 2.
CgroupChain chain_in_hierarchy(const std::string& controller, const std::string& group) {
  CgroupChain longest;
  for (const CgroupMount& mount : cgroup_mounts(controller)) {
    const std::optional<std::string> own = folder_of_group(mount, group);
    if (!own) continue;
    CgroupChain chain{*own};
    while (chain.back().size() > mount.point.size()) chain.push_back(parent_path(chain.back()));
    if (chain.size() > longest.size()) longest = std::move(chain);
  }
  return longest;
}

/// This process's chain in version 2, and then that of the controller in version 1. A controller has its
/// files in only one of them.
CgroupChain find_cgroups(const std::string& controller) {
  CgroupChain of_version_1;
  CgroupChain folders;
  // A line is "0::/GROUP" in version 2, and "ID:CONTROLLER,CONTROLLER:/GROUP" in version 1.
  for (const std::string& line : lines_of("/proc/self/cgroup")) {
    const size_t end_of_names = line.find(":/");
    if (end_of_names == std::string::npos) continue;
    const std::string group = line.substr(end_of_names + 1);
    if (line.starts_with("0::")) folders = chain_in_hierarchy("", group);
    if (has(split(line.substr(0, end_of_names), ":,"), controller))
      of_version_1 = chain_in_hierarchy(controller, group);
  }
  folders.insert(folders.end(), of_version_1.begin(), of_version_1.end());
  return folders;
}

/// They are found once, since their counters are read around every phase.
const CgroupChain& cpu_cgroups() {
  static const CgroupChain folders = find_cgroups("cpu");
  return folders;
}

/// The number in the line "NAME NUMBER" of a file such as cpu.stat.
std::optional<uint64_t> statistic_in(const std::string& path, std::string_view name) {
  for (const std::string& line : lines_of(path)) {
    const Strings words = split(line);
    if (words.size() == 2 && words[0] == name) return parse_digits(words[1]);
  }
  return std::nullopt;
}

template <class Number>
void keep_lowest(std::optional<Number>& lowest, std::optional<Number> limit) {
  if (limit) lowest = std::min(*limit, lowest.value_or(*limit));
}

/// A cgroup may use so much CPU time in each period. Both are in microseconds.
struct CpuBandwidth {
  uint64_t quota = 0;
  uint64_t period = 0;
};

/// Nothing for a cgroup without a quota of its own, which is "max" in version 2 and -1 in version 1.
std::optional<CpuBandwidth> cpu_bandwidth_of(const std::string& folder) {
  std::optional<uint64_t> quota = number_in(folder + "/cpu.cfs_quota_us");
  std::optional<uint64_t> period = number_in(folder + "/cpu.cfs_period_us");
  const Strings of_version_2 = split(read_file(folder + "/cpu.max").value_or(""));
  if (of_version_2.size() == 2) {
    quota = parse_digits(of_version_2[0]);
    period = parse_digits(of_version_2[1]);
  }
  if (!quota || !period || *period == 0) return std::nullopt;
  return CpuBandwidth{.quota = *quota, .period = *period};
}

std::optional<uint64_t> throttled_microseconds_in(const std::string& path) {
  constexpr uint64_t kNanosecondsPerMicrosecond = 1000;
  const std::optional<uint64_t> of_version_1 = statistic_in(path, "throttled_time");
  if (of_version_1) return *of_version_1 / kNanosecondsPerMicrosecond;
  return statistic_in(path, "throttled_usec");
}

}  // namespace

std::optional<uint64_t> cgroup_memory_limit() {
  std::optional<uint64_t> lowest;
  for (const std::string& folder : find_cgroups("memory")) {
    // Version 1 works out the lowest limit itself, and includes the cgroups that are out of sight.
    const bool is_version_1 = path_exists(folder + "/memory.limit_in_bytes");
    if (is_version_1) {
      keep_lowest(lowest, statistic_in(folder + "/memory.stat", "hierarchical_memory_limit"));
      break;
    }
    keep_lowest(lowest, number_in(folder + "/memory.max"));
  }
  return lowest;
}

std::optional<uint64_t> cgroup_thread_limit() {
  std::optional<uint64_t> lowest;
  for (const std::string& folder : find_cgroups("pids")) keep_lowest(lowest, number_in(folder + "/pids.max"));
  return lowest;
}

std::optional<double> cgroup_cpu_quota() {
  std::optional<double> lowest;
  for (const std::string& folder : cpu_cgroups()) {
    const std::optional<CpuBandwidth> bandwidth = cpu_bandwidth_of(folder);
    if (!bandwidth) continue;
    const double cpus = static_cast<double>(bandwidth->quota) / static_cast<double>(bandwidth->period);
    keep_lowest(lowest, std::optional(cpus));
  }
  return lowest;
}

std::optional<uint64_t> cgroup_throttled_microseconds() {
  // cpu.stat counts what a cgroup's own quota has done. From Linux 6.6 on, cpu.stat.local counts what all
  // quotas have done to the cgroup, even those that are out of sight.
  std::optional<uint64_t> total;
  for (const std::string& folder : cpu_cgroups()) {
    const std::optional<uint64_t> by_all_quotas = throttled_microseconds_in(folder + "/cpu.stat.local");
    if (by_all_quotas) return total.value_or(0) + *by_all_quotas;
    const std::optional<uint64_t> by_own_quota = throttled_microseconds_in(folder + "/cpu.stat");
    if (by_own_quota) total = total.value_or(0) + *by_own_quota;
  }
  return total;
}

std::optional<uint64_t> cgroup_quota_spent_microseconds() {
  std::optional<uint64_t> total;
  for (const std::string& folder : cpu_cgroups()) {
    const std::optional<CpuBandwidth> bandwidth = cpu_bandwidth_of(folder);
    if (!bandwidth) continue;
    const uint64_t periods = statistic_in(folder + "/cpu.stat", "nr_throttled").value_or(0);
    total = total.value_or(0) + (periods * bandwidth->period);
  }
  return total;
}

}  // namespace feedbench

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace feedbench {

/// The "name: value" lines of a file in /proc, in order.
using Properties = std::vector<std::pair<std::string, std::string>>;

/// The file system under a path.
struct Mount {
  std::string point;    ///< The folder on which it is mounted.
  std::string type;     ///< The kernel's name for the file system, such as "ext4" or "nfs4".
  std::string source;   ///< The device, or the server and its export.
  std::string options;  ///< The mount point's and then the file system's, separated by commas.
  std::string device;   ///< "major:minor"
  std::optional<uint64_t> read_ahead_kib;  ///< Nothing where the kernel does not say.

  /// Whether it is of a type that only one machine can mount.
  [[nodiscard]] bool is_local() const;
  void serialize(auto& archive) { archive(point, type, source, options, device, read_ahead_kib); }
};

/// An IPv4 address of a network interface that is up, other than loopback.
struct Link {
  std::string name;                  ///< "eth0"
  std::string address;               ///< "10.0.0.7"
  std::string network;               ///< "10.0.0.0/24"
  std::optional<uint64_t> megabits;  ///< The speed in Mbit/s, if the driver reports one.
  void serialize(auto& archive) { archive(name, address, network, megabits); }
};

/// What a container or a job scheduler allows the processes of a host, through their cgroups.
struct CgroupLimits {
  std::optional<uint64_t> memory_bytes;  ///< Nothing unless it is below the machine's memory.
  std::optional<double> cpu_quota;       ///< CPU time over wall time, so in CPUs.

  void serialize(auto& archive) { archive(memory_bytes, cpu_quota); }
};

/// Adds up the memory of hosts. Containers on one machine are several hosts, and its memory counts once.
class MemoryTotal {
 public:
  /// Adds a host. One whose `boot_id` is empty is taken to be a machine of its own.
  void add_host(const std::string& boot_id, double machine_gib);
  /// The memory of all machines so far.
  [[nodiscard]] double gib() const { return gib_; }

 private:
  std::set<std::string> boot_ids_;
  double gib_ = 0;
};

/// What a result records about a client.
struct HostFacts {
  std::string hostname;
  std::string kernel;         ///< The release, as `uname -r` prints it.
  std::string processor;      ///< The architecture, as `uname -m` prints it.
  uint64_t cpus = 0;          ///< The logical CPUs that are online.
  uint64_t memory_bytes = 0;  ///< From `machine_memory`.
  std::string boot_id;        ///< Containers on one machine share theirs.
  CgroupLimits limits;
  /// The host is a network namespace, so its counters lack the traffic of mounts that were made outside it.
  bool has_own_network = false;
  Properties cpuinfo;  ///< /proc/cpuinfo, with the values of the last CPU.
  Properties meminfo;  ///< /proc/meminfo
  std::vector<Link> links;
  Mount data_mount;  ///< The mount of the folder that the job measures.

  void serialize(auto& archive) {
    archive(hostname, kernel, processor, cpus, memory_bytes, boot_id, limits, has_own_network, cpuinfo,
            meminfo, links, data_mount);
  }
};

/// This machine's name, as `uname -n` prints it.
std::string hostname();
/// The kernel's random id for this boot, which differs between machines even when their host names are the
/// same. Empty if it cannot be read.
std::string boot_id();
/// One line that names this process among the processes of all machines and times.
std::string process_identity();
/// Whether the process with that `process_identity` is still running. Nothing when this process cannot tell:
/// the other is of another machine, boot, namespace or user, or the text is no identity.
std::optional<bool> is_running(const std::string& identity);
/// The memory of the whole machine in bytes, whatever a container's limit is. All of it can hold cached data.
uint64_t machine_memory();
/// What this process and its neighbours can allocate: the lower of that and their cgroups' limit, in bytes.
uint64_t usable_memory();
/// The lines of /proc/meminfo, as they are now.
Properties memory_info();
/// This host's links. Empty if the kernel does not list them.
std::vector<Link> network_links();
/// The mount that holds `path`, or would hold it once created. It looks at `path` and the folders above it,
/// so it hangs if their mount is dead. It touches no other mount.
Mount mount_of(const std::string& path);
/// The mount that holds `real_path`, which is absolute and has no links, according to `mountinfo`, the text
/// of /proc/self/mountinfo. It goes by names alone, so no mount is touched and `read_ahead_kib` stays empty.
/// All fields are empty when no entry holds the path.
Mount find_in_mount_table(std::string mountinfo, const std::string& real_path);
/// Gathers this host's facts. `data_mount` is stored as it is given, so no storage is touched.
HostFacts host_facts(Mount data_mount);

}  // namespace feedbench

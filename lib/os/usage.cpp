#include "os/usage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <set>

#include "base/files.hpp"
#include "cgroup.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

/// A count, or nothing where it cannot be measured.
using Counter = std::optional<uint64_t>;

/// Adds `part` to `total`. A total stays empty until it gets a part that is not.
void add(Counter& total, Counter part) {
  if (part) total = total.value_or(0) + *part;
}

Strings fields_of(const std::string& line) { return split(line, " \t\n:"); }

Counter field(const Strings& fields, size_t index) {
  return index < fields.size() ? parse_digits(fields[index]) : std::nullopt;
}

/// The bytes that an RDMA port has received, which /proc/net/dev lacks since RDMA bypasses the network stack.
/// `port` is its folder in /sys. Nothing when the port has no counter that is known here.
Counter received_by_rdma_port(const std::string& port) {
  constexpr uint64_t kInfinibandWordBytes = 4;
  const Counter words = number_in(port + "/counters/port_rcv_data");
  if (words) return *words * kInfinibandWordBytes;
  // Amazon's Elastic Fabric Adapter has only these two counters.
  const Counter received = number_in(port + "/hw_counters/rx_bytes");
  if (!received) return std::nullopt;
  return std::max(*received, number_in(port + "/hw_counters/rdma_read_bytes").value_or(0));
}

/// Whether another counter has the same bytes as `interface`, a folder in /sys. A bond, a bridge or a VLAN
/// repeats the interfaces below it, and IP over InfiniBand repeats its RDMA port.
bool is_counted_elsewhere(const std::string& interface, bool has_rdma) {
  constexpr uint64_t kInfinibandType = 32;  // ARPHRD_INFINIBAND
  if (has_rdma && number_in(interface + "/type") == kInfinibandType) return true;
  return std::ranges::any_of(names_in(interface),
                             [](const std::string& entry) { return entry.starts_with("lower_"); });
}

/// Adds what the interfaces of /proc/net/dev have received to `network_bytes`, and sets `loopback_bytes`.
void add_interface_bytes(const std::string& root, bool has_rdma, HostUsage& usage) {
  constexpr size_t kReceivedBytesField = 1;
  for (const auto& line : lines_of(root + "/proc/net/dev")) {
    const std::string name(trim(line.substr(0, line.find(':'))));
    const Counter received = field(fields_of(line), kReceivedBytesField);
    // The lines of headings have no count.
    if (!received) continue;
    if (name == "lo") {
      usage.loopback_bytes = received;
      // A host with only loopback has received 0 bytes from the network, which is not the same as unknown.
      add(usage.network_bytes, 0);
    } else if (received == 0 ||
               !is_counted_elsewhere(fmt::format("{}/sys/class/net/{}", root, name), has_rdma)) {
      add(usage.network_bytes, received);
    }
  }
}

/// Sets `network_bytes` and `loopback_bytes`. The first is empty if any RDMA port cannot be counted.
void read_network_bytes(const std::string& root, HostUsage& usage) {
  const std::string rdma = root + "/sys/class/infiniband";
  const Strings devices = names_in(rdma);
  add_interface_bytes(root, !devices.empty(), usage);
  bool all_counted = true;
  for (const auto& device : devices) {
    const std::string ports = fmt::format("{}/{}/ports", rdma, device);
    for (const auto& port : names_in(ports)) {
      const Counter received = received_by_rdma_port(join_path(ports, port));
      add(usage.network_bytes, received);
      if (!received) all_counted = false;
    }
  }
  if (!all_counted) usage.network_bytes.reset();
}

/// Whether a block device, given by its folder in /sys, has its statistics switched off. They then stay at
/// whatever they were.
bool has_statistics_off(const std::string& device) {
  const std::string disk = path_exists(device + "/partition") ? device + "/.." : device;
  // RAID and device-mapper devices have neither entry. Older kernels count for them although the switch is 0.
  const bool obeys_switch = path_exists(disk + "/device") || path_exists(disk + "/mq");
  return obeys_switch && number_in(disk + "/queue/iostats") == 0;
}

/// The bytes that have been read from a block device, which is given by its folder in /sys. Nothing for one
/// that keeps no statistics, as an NVMe namespace with native multipath does on many kernels.
Counter bytes_read_from_device(const std::string& device) {
  constexpr size_t kSectorsReadField = 2;
  constexpr uint64_t kSectorBytes = 512;  // The kernel's unit, whatever the device's own sector size.
  const Counter sectors = field(fields_of(read_file(device + "/stat").value_or("")), kSectorsReadField);
  // Mounting reads a device, and so does the search for its partitions. One that shows no bytes counts none.
  if (!sectors || *sectors == 0 || has_statistics_off(device)) return std::nullopt;
  return *sectors * kSectorBytes;
}

/// Whether an entry of /sys/block is a disk that may hold data, and whose bytes no other disk repeats.
bool is_disk_with_data(const std::string& disk) {
  // Loop, RAID and device-mapper devices have no "device". A hidden one is a path to an NVMe namespace.
  if (!path_exists(disk + "/device") || number_in(disk + "/hidden") == 1) return false;
  const bool is_unused_drive = number_in(disk + "/removable") == 1 && !bytes_read_from_device(disk);
  return number_in(disk + "/size") != 0 && !is_unused_drive;
}

Counter read_block_bytes(const std::string& root, const Mount& mount) {
  const std::string of_mount = root + "/sys/dev/block/" + mount.device;
  if (path_exists(of_mount + "/stat")) return bytes_read_from_device(of_mount);
  // The file system names no one device (btrfs, ZFS, overlays, SAN file systems), so every disk counts.
  Counter total;
  for (const auto& name : names_in(root + "/sys/block")) {
    const std::string disk = fmt::format("{}/sys/block/{}", root, name);
    if (!is_disk_with_data(disk)) continue;
    const Counter bytes = bytes_read_from_device(disk);
    // The data may lie on the very disk that counts nothing.
    if (!bytes) return std::nullopt;
    add(total, bytes);
  }
  return total;
}

/// Counts each device once. Nothing if any of the mounts has no count.
Counter read_block_bytes_of_all(const std::string& root, const std::vector<Mount>& mounts) {
  Counter total;
  std::set<std::string> counted_devices;
  for (const Mount& mount : mounts) {
    if (counted_devices.contains(mount.device)) continue;
    counted_devices.insert(mount.device);
    const Counter bytes = read_block_bytes(root, mount);
    const bool covers_every_disk = !path_exists(root + "/sys/dev/block/" + mount.device);
    if (!bytes || covers_every_disk) return bytes;
    add(total, bytes);
  }
  return total;
}

/// Sets `all_ticks` and `busy_ticks`.
void read_cpu_ticks(const std::string& root, HostUsage& usage) {
  // The first line is "cpu" and then the ticks of user, nice, system, idle, iowait, irq, softirq and steal.
  // The ticks of guests, which follow, are part of user and nice already.
  constexpr size_t kFirstLineBytes = 256;
  constexpr size_t kUserField = 1;
  constexpr size_t kIdleField = 4;
  constexpr size_t kIoWaitField = 5;
  constexpr size_t kStealField = 8;
  const Strings cpu = fields_of(read_file(root + "/proc/stat", kFirstLineBytes).value_or(""));
  for (size_t index = kUserField; index <= kStealField; ++index) {
    const Counter ticks = field(cpu, index);
    add(usage.all_ticks, ticks);
    if (index != kIdleField && index != kIoWaitField) add(usage.busy_ticks, ticks);
  }
}

/// Applies `operation` to each counter that both `a` and `b` have. The other counters are empty.
HostUsage combine(const HostUsage& a, const HostUsage& b,
                  const std::function<Counter(uint64_t, uint64_t)>& operation) {
  const auto apply = [&](Counter left, Counter right) {
    return left && right ? operation(*left, *right) : std::nullopt;
  };
  return {.busy_ticks = apply(a.busy_ticks, b.busy_ticks),
          .all_ticks = apply(a.all_ticks, b.all_ticks),
          .network_bytes = apply(a.network_bytes, b.network_bytes),
          .block_bytes = apply(a.block_bytes, b.block_bytes),
          .loopback_bytes = apply(a.loopback_bytes, b.loopback_bytes),
          .throttled_microseconds = apply(a.throttled_microseconds, b.throttled_microseconds),
          .quota_spent_microseconds = apply(a.quota_spent_microseconds, b.quota_spent_microseconds)};
}

}  // namespace

HostUsage HostUsage::operator-(const HostUsage& earlier) const {
  // A counter that went backwards was reset, or lost an interface.
  return combine(*this, earlier,
                 [](uint64_t a, uint64_t b) { return a >= b ? Counter(a - b) : std::nullopt; });
}

HostUsage HostUsage::operator+(const HostUsage& other) const { return combine(*this, other, std::plus<>()); }

HostUsage host_usage(const std::vector<Mount>& data_mounts, const std::string& root) {
  HostUsage usage{.block_bytes = read_block_bytes_of_all(root, data_mounts)};
  read_network_bytes(root, usage);
  read_cpu_ticks(root, usage);
  usage.throttled_microseconds = cgroup_throttled_microseconds();
  usage.quota_spent_microseconds = cgroup_quota_spent_microseconds();
  return usage;
}

double process_cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) * 1e-9);
}

std::optional<uint64_t> process_memory_bytes() {
  return bytes_of(properties_in("/proc/self/smaps_rollup"), "Pss");
}

}  // namespace feedbench

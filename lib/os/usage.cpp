#include "os/usage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <functional>

#include "base/files.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

using Counter = std::optional<uint64_t>;

void add(Counter& total, Counter part, uint64_t unit = 1) {
  if (part) total = total.value_or(0) + (*part * unit);
}

Strings fields_of(const std::string& line) { return split(line, " \t\n:"); }

Counter field(const Strings& fields, size_t index) {
  return index < fields.size() ? parse_digits(fields[index]) : std::nullopt;
}

/// RDMA passes the network stack by. Nothing when the port has no counter that is known here.
Counter received_by_rdma_port(const std::string& port) {
  // InfiniBand counts in units of four bytes.
  if (const Counter words = number_in(port + "/counters/port_rcv_data")) return *words * 4;
  // Amazon's EFA has only these.
  Counter total;
  add(total, number_in(port + "/hw_counters/rx_bytes"));
  if (total) total = std::max(*total, number_in(port + "/hw_counters/rdma_read_bytes").value_or(0));
  return total;
}

/// Whether another counter has the same bytes: for a bond, a bridge or a VLAN that of the interfaces below
/// it, and for IP over InfiniBand that of its port.
bool is_counted_elsewhere(const std::string& interface, bool has_rdma) {
  constexpr uint64_t kInfinibandType = 32;
  if (has_rdma && number_in(interface + "/type") == kInfinibandType) return true;
  return std::ranges::any_of(names_in(interface),
                             [](const std::string& entry) { return entry.starts_with("lower_"); });
}

void read_network_bytes(const std::string& root, HostUsage& usage) {
  const std::string rdma = root + "/sys/class/infiniband";
  const Strings devices = names_in(rdma);
  for (const auto& line : lines_of(root + "/proc/net/dev")) {
    const std::string name(trim(line.substr(0, line.find(':'))));
    const Counter received = field(fields_of(line), 1);
    // The headings have no count.
    if (!received) continue;
    if (name == "lo") usage.loopback_bytes = received;
    if (name == "lo" || received == 0) {
      add(usage.network_bytes, 0);
    } else if (!is_counted_elsewhere(fmt::format("{}/sys/class/net/{}", root, name), !devices.empty())) {
      add(usage.network_bytes, received);
    }
  }
  bool all_counted = true;
  for (const auto& device : devices) {
    const std::string ports = fmt::format("{}/{}/ports", rdma, device);
    for (const auto& port : names_in(ports)) {
      const Counter received = received_by_rdma_port(join_path(ports, port));
      add(usage.network_bytes, received);
      all_counted = all_counted && received;
    }
  }
  if (!all_counted) usage.network_bytes.reset();
}

Counter read_block_bytes(const std::string& root, const Mount& mount) {
  const auto sectors = [&](const std::string& device) {
    return field(fields_of(read_file(root + device + "/stat").value_or("")), 2);
  };
  constexpr uint64_t kSector = 512;
  Counter total;
  add(total, sectors("/sys/dev/block/" + mount.device), kSector);
  // Mounting reads a device, so one that has never counted a sector does not count at all.
  if (total == 0) return std::nullopt;
  if (total) return total;
  // The file system names no one device (btrfs, ZFS, overlays, SAN file systems), so every disk counts.
  for (const auto& name : names_in(root + "/sys/block")) {
    if (path_exists(fmt::format("{}/sys/block/{}/device", root, name)))
      add(total, sectors("/sys/block/" + name), kSector);
  }
  return total;
}

HostUsage combine(const HostUsage& a, const HostUsage& b,
                  const std::function<Counter(uint64_t, uint64_t)>& operation) {
  const auto one = [&](Counter HostUsage::* counter) {
    const Counter left = a.*counter;
    const Counter right = b.*counter;
    return left && right ? operation(*left, *right) : std::nullopt;
  };
  return {one(&HostUsage::busy_ticks), one(&HostUsage::all_ticks), one(&HostUsage::network_bytes),
          one(&HostUsage::block_bytes), one(&HostUsage::loopback_bytes)};
}

}  // namespace

HostUsage HostUsage::operator-(const HostUsage& earlier) const {
  // A counter that went backwards was reset, or lost an interface.
  return combine(*this, earlier,
                 [](uint64_t a, uint64_t b) { return a >= b ? Counter(a - b) : std::nullopt; });
}

HostUsage HostUsage::operator+(const HostUsage& other) const { return combine(*this, other, std::plus<>()); }

HostUsage host_usage(const Mount& data_mount, const std::string& root) {
  HostUsage usage{.block_bytes = read_block_bytes(root, data_mount)};
  read_network_bytes(root, usage);
  const Strings cpu = fields_of(read_file(root + "/proc/stat", 256).value_or(""));
  constexpr size_t kIdle = 4;
  constexpr size_t kWaitingForIo = 5;
  for (size_t column = 1; column <= 8; ++column) {
    add(usage.all_ticks, field(cpu, column));
    if (column != kIdle && column != kWaitingForIo) add(usage.busy_ticks, field(cpu, column));
  }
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

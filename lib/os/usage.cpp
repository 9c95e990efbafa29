#include "os/usage.hpp"

#include <fmt/core.h>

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

Counter field(const std::string& line, size_t index) {
  const Strings fields = split(line, " \t\n:");
  return index < fields.size() ? parse_digits(fields[index]) : std::nullopt;
}

Counter received_bytes() {
  Counter total;
  for (const auto& line : lines_of("/proc/net/dev")) {
    const std::string name(trim(line.substr(0, line.find(':'))));
    // Bonds, bridges and VLANs count again what their lower interfaces received.
    bool stacked = false;
    for (const auto& entry : names_in("/sys/class/net/" + name))
      stacked = stacked || entry.starts_with("lower_");
    if (!stacked) add(total, name == "lo" ? Counter(0) : field(line, 1));
  }
  // RDMA passes the network stack by. Its counter is in units of four bytes.
  for (const auto& device : names_in("/sys/class/infiniband")) {
    const std::string ports = fmt::format("/sys/class/infiniband/{}/ports", device);
    for (const auto& port : names_in(ports))
      add(total, number_in(fmt::format("{}/{}/counters/port_rcv_data", ports, port)), 4);
  }
  return total;
}

Counter read_block_bytes(const Mount& mount) {
  const auto sectors = [](const std::string& device) {
    return field(read_file(device + "/stat").value_or(""), 2);
  };
  constexpr uint64_t kSector = 512;
  Counter total;
  add(total, sectors("/sys/dev/block/" + mount.device), kSector);
  if (total) return total;
  // The file system names no one device (btrfs, ZFS, overlays, SAN file systems), so every disk counts.
  for (const auto& name : names_in("/sys/block")) {
    if (path_exists(fmt::format("/sys/block/{}/device", name)))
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
          one(&HostUsage::block_bytes)};
}

}  // namespace

HostUsage HostUsage::operator-(const HostUsage& earlier) const {
  // A counter that went backwards was reset, or lost an interface.
  return combine(*this, earlier,
                 [](uint64_t a, uint64_t b) { return a >= b ? Counter(a - b) : std::nullopt; });
}

HostUsage HostUsage::operator+(const HostUsage& other) const { return combine(*this, other, std::plus<>()); }

HostUsage host_usage(const Mount& data_mount) {
  HostUsage usage{.network_bytes = received_bytes(), .block_bytes = read_block_bytes(data_mount)};
  const std::string cpu = read_file("/proc/stat", 256).value_or("");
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

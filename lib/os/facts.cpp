#include "os/facts.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <bit>

#include "base/files.hpp"
#include "cgroup.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

/// An IPv4 address in network byte order, as "10.0.0.7".
std::string dotted(uint32_t address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

}  // namespace

std::string hostname() { return system_names().nodename; }

std::string boot_id() { return std::string(trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))); }

Properties memory_info() { return properties_in("/proc/meminfo"); }

void MemoryTotal::add_host(const std::string& boot_id, double machine_gib) {
  if (!boot_id.empty() && boot_ids_.contains(boot_id)) return;
  boot_ids_.insert(boot_id);
  gib_ += machine_gib;
}

uint64_t machine_memory() {
  // Not /proc/meminfo, where LXCFS shows a container its limit in place of the machine's memory.
  struct sysinfo info{};
  sysinfo(&info);
  return static_cast<uint64_t>(info.totalram) * info.mem_unit;
}

uint64_t usable_memory() { return std::min(machine_memory(), cgroup_memory_limit().value_or(UINT64_MAX)); }

std::vector<Link> network_links() {
  std::vector<Link> links;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return links;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if ((entry->ifa_flags & IFF_UP) == 0 || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
    const uint32_t address = reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr;
    const uint32_t mask = reinterpret_cast<const sockaddr_in*>(entry->ifa_netmask)->sin_addr.s_addr;
    links.push_back({.name = entry->ifa_name,
                     .address = dotted(address),
                     .network = fmt::format("{}/{}", dotted(address & mask), std::popcount(mask)),
                     .megabits = number_in(fmt::format("/sys/class/net/{}/speed", entry->ifa_name))});
  }
  freeifaddrs(list);
  return links;
}

HostFacts host_facts(Mount data_mount) {
  const utsname names = system_names();
  HostFacts facts{.hostname = names.nodename, .kernel = names.release, .processor = names.machine};
  facts.cpus = sysconf(_SC_NPROCESSORS_ONLN);
  facts.cpuinfo = properties_in("/proc/cpuinfo");
  // The property "processor" is only the last CPU's number.
  std::erase_if(facts.cpuinfo, [](const auto& property) { return property.first == "processor"; });
  facts.meminfo = memory_info();
  facts.memory_bytes = machine_memory();
  facts.boot_id = boot_id();
  const uint64_t usable_bytes = usable_memory();
  if (usable_bytes < facts.memory_bytes) facts.limits.memory_bytes = usable_bytes;
  facts.limits.cpu_quota = cgroup_cpu_quota();
  // The kernel shows this setting only in the machine's first network namespace.
  facts.has_own_network = !path_exists("/proc/sys/net/core/netdev_max_backlog");
  facts.links = network_links();
  facts.data_mount = std::move(data_mount);
  return facts;
}

}  // namespace feedbench

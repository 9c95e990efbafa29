#include "os/facts.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <bit>

#include "base/files.hpp"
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

uint64_t usable_memory() {
  const uint64_t total = bytes_of(memory_info(), "MemTotal").value_or(0);
  return std::min(total, cgroup_limit("memory", "memory.max", "memory.limit_in_bytes").value_or(total));
}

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
  facts.memory_bytes = bytes_of(facts.meminfo, "MemTotal").value_or(0);
  facts.usable_memory_bytes = usable_memory();
  facts.links = network_links();
  facts.data_mount = std::move(data_mount);
  return facts;
}

}  // namespace feedbench

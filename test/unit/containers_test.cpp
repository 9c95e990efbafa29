// What the checks make of hosts that are containers, from measurements that are made up.

#include "bench/containers.hpp"

#include <cmath>

#include "bench/caching.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

/// A run on two hosts of 64 CPUs, with these boot ids and this type of file system.
Run run_on_containers(const Strings& boot_ids, const std::string& type) {
  Run run{.traits = {.mounted = true}};
  for (const int rank : {0, 1}) {
    const HostFacts facts{
        .cpus = 64, .boot_id = boot_ids[rank], .data_mount = {.type = type, .device = "8:0"}};
    run.world.hosts.push_back({.facts = facts, .ranks = {rank}});
  }
  return run;
}

}  // namespace

TEST_CASE("containers on one machine share a disk's counters") {
  const HostUse use{.bytes_read = 1000, .usage = {.network_bytes = 0, .block_bytes = 1000}};
  const Phase phase{.hosts = {use, use}};
  CHECK(served_from_cache(run_on_containers({"a", "b"}, "ext4"), phase) == false);
  CHECK(served_from_cache(run_on_containers({"a", "a"}, "ext4"), phase) == true);
}

TEST_CASE("a container does not see the traffic of a volume that its machine has mounted") {
  const HostUse use{.bytes_read = 1000, .usage = {.network_bytes = 10, .block_bytes = 0}};
  const Phase phase{.hosts = {use, use}};
  Run run = run_on_containers({"a", "b"}, "nfs4");
  CHECK(served_from_cache(run, phase) == true);
  for (HostRanks& host : run.world.hosts) host.facts.has_own_network = true;
  CHECK(!served_from_cache(run, phase).has_value());
}

TEST_CASE("throttling on many CPUs at once counts once") {
  const auto seconds = [](std::optional<uint64_t> quota_spent) {
    const HostUsage usage{.throttled_microseconds = 64'000'000, .quota_spent_microseconds = quota_spent};
    const Phase phase{.seconds = 100, .hosts = {{.usage = usage}, {}}};
    return std::lround(throttled_seconds(run_on_containers({"a", "b"}, "ext4"), {&phase}, 0).value_or(-1));
  };
  CHECK(seconds(2'000'000) == 2);
  CHECK(seconds(90'000'000) == 64);
  CHECK(seconds(std::nullopt) == 1);
}

TEST_CASE("a CPU quota is too low when the ranks would use more, and the machine has more") {
  Run run = run_on_containers({"a", "b"}, "ext4");
  run.world.hosts[1].facts.limits.cpu_quota = 2;
  CHECK(warnings_of_cpu_quotas(run.world, 1.5).empty());
  CHECK(warnings_of_cpu_quotas(run.world, 2.5).size() == 1);
  run.world.hosts[1].facts.cpus = 2;
  CHECK(warnings_of_cpu_quotas(run.world, 2.5).empty());
}

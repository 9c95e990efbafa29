#include "bench/numa.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/advice.hpp"
#include "cluster/values.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

/// So many hosts get a line in the output. The summary has all.
constexpr size_t kMostNumaLines = 16;

/// What a rank tells rank 0 once it is bound.
struct NumaOutcome {
  uint64_t nodes = 0;
  std::optional<NumaBinding> binding;

  void serialize(auto& archive) { archive(nodes, binding); }
};

/// Such as "NUMA: node1 has ranks 0 and 2 on node 0, and rank 1 on node 1".
std::string numa_line(const std::string& hostname, const NumaPlacement& placement) {
  if (placement.ranks.empty()) {
    return fmt::format("NUMA: {} has one node, so {} has no effect there", hostname,
                       by_program("--numa", as_setting(kNumaKey)));
  }
  std::map<uint64_t, Strings> ranks_by_node;
  for (const NumaBinding& binding : placement.ranks)
    ranks_by_node[binding.node].push_back(std::to_string(binding.rank));
  Strings parts;
  for (const auto& [node, ranks] : ranks_by_node)
    parts.push_back(
        fmt::format("{} {} on node {}", ranks.size() == 1 ? "rank" : "ranks", listed(ranks, "and"), node));
  std::string line =
      fmt::format("NUMA: {} has {} nodes, with {}", hostname, placement.nodes, join(parts, "; "));
  if (!std::ranges::all_of(placement.ranks, &NumaBinding::memory_preferred))
    line += ". The kernel refused a memory policy, so its default places some ranks' memory";
  return line;
}

}  // namespace

Keys NumaSettings::keys() {
  return {{kNumaKey, "false", "Spread each host's ranks over its NUMA nodes", flag(spreads_ranks)}};
}

std::vector<uint64_t> deal_numa_nodes(const std::vector<NumaChoices>& ranks) {
  // A rank that a launcher or a container has confined comes first, so that the others fill the rest.
  std::vector<size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t rank) { return ranks[rank].nodes.size(); });

  std::map<std::string, std::map<uint64_t, double>> ranks_by_machine_and_node;
  std::vector<uint64_t> dealt(ranks.size());
  for (const size_t rank : order) {
    std::map<uint64_t, double>& ranks_on = ranks_by_machine_and_node[ranks[rank].machine];
    const auto ranks_per_cpu = [&](const NumaNode& node) {
      return (ranks_on[node.number] + 1) / static_cast<double>(node.cpus);
    };
    const uint64_t node = std::ranges::min(ranks[rank].nodes, {}, ranks_per_cpu).number;
    ranks_on[node] += 1;
    dealt[rank] = node;
  }
  return dealt;
}

void spread_over_numa_nodes(const Rank& rank, JobFacts& facts) {
  Cluster& cluster = rank.cluster;
  const Topology& topology = rank.topology;
  const uint64_t host = topology.host_of[cluster.rank()];
  // Containers on one machine share its nodes.
  NumaChoices own{.machine =
                      topology.boot_ids[host].empty() ? topology.hostnames[host] : topology.boot_ids[host]};
  std::unique_ptr<NumaMachine> machine;
  collectively(cluster, [&] {
    machine = std::make_unique<NumaMachine>();
    own.nodes = machine->allowed_nodes();
    if (own.nodes.empty()) {
      throw failure("hwloc finds no NUMA node with a CPU that this rank may use",
                    "leave out " + by_program("--numa", as_setting(kNumaKey)));
    }
  });
  const std::vector<NumaChoices> choices = gather_all(cluster, own);
  const std::vector<uint64_t> nodes = decided_by_rank_zero(cluster, [&] { return deal_numa_nodes(choices); });

  NumaOutcome outcome{.nodes = machine->node_count()};
  collectively(cluster, [&] {
    if (outcome.nodes == 1) return;
    uint64_t cpus = 0;
    for (const NumaNode& node : own.nodes) cpus += node.cpus;
    facts.cpus_before_numa = cpus;
    NumaBinding binding = machine->bind_to(nodes[cluster.rank()]);
    binding.rank = cluster.rank();
    outcome.binding = binding;
  });
  gather_each(cluster, outcome, [&](int sender, const NumaOutcome& of_rank) {
    std::optional<NumaPlacement>& placement = facts.world.hosts.at(topology.host_of[sender]).numa;
    if (!placement) placement = NumaPlacement{.nodes = of_rank.nodes};
    if (of_rank.binding) placement->ranks.push_back(*of_rank.binding);
  });
}

Strings describe_numa(const Joined& world) {
  Strings lines;
  for (const HostRanks& host : world.hosts) {
    if (host.numa) lines.push_back(numa_line(host.facts.hostname, *host.numa));
  }
  if (lines.size() <= kMostNumaLines) return lines;
  const size_t others = lines.size() - kMostNumaLines;
  lines.resize(kMostNumaLines);
  lines.push_back(fmt::format("NUMA: summary.json also has the {}", counted(others, "other host")));
  return lines;
}

}  // namespace feedbench

#pragma once

// Spreading the ranks of each machine over its NUMA nodes. The ranks bind themselves, so it does not matter
// what has launched them.

#include "bench/context.hpp"

namespace feedbench {

/// The key that --numa stands for.
constexpr const char* kNumaKey = "ranks.numa";

/// The keys of every job that say where on its host a rank runs.
struct NumaSettings {
  bool spreads_ranks = false;

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
};

/// The nodes that a rank may use, on the machine that has this name.
struct NumaChoices {
  std::string machine;
  std::vector<NumaNode> nodes;  ///< At least one.

  void serialize(auto& archive) { archive(machine, nodes); }
};

/// The node of each rank, such that the nodes of a machine get ranks in proportion to their CPUs.
std::vector<uint64_t> deal_numa_nodes(const std::vector<NumaChoices>& ranks);

/// Collective. Binds each rank to a node, within the CPUs that it may use now, and on rank 0 fills
/// `HostRanks::numa` of the hosts in `facts`. Call it before the rank starts its readers and makes their
/// buffers. Throws on all ranks if one cannot be bound.
void spread_over_numa_nodes(const Rank& rank, JobFacts& facts);

/// The lines that say which node each rank has got. There is none if the ranks were not spread.
Strings describe_numa(const Joined& world);

}  // namespace feedbench

#pragma once

// The NUMA nodes of this machine, and binding this process to one of them.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace feedbench {

/// A NUMA node on which this process may run.
struct NumaNode {
  uint64_t number = 0;  ///< As the kernel and numactl count them.
  uint64_t cpus = 0;    ///< How many of its CPUs this process may use. Above 0.

  void serialize(auto& archive) { archive(number, cpus); }
};

/// What a rank has been bound to.
struct NumaBinding {
  uint64_t rank = 0;
  uint64_t node = 0;
  std::string cpus;  ///< As a list, such as "0-15,32-47".
  /// Whether the kernel has taken the node as the preferred one for memory. It refuses for a node whose
  /// memory the job may not use, and in many containers.
  bool memory_preferred = false;

  void serialize(auto& archive) { archive(rank, node, cpus, memory_preferred); }
};

/// Where a host's ranks are, in a job that spreads them over the nodes.
struct NumaPlacement {
  uint64_t nodes = 0;              ///< Those of the host's machine that have CPUs.
  std::vector<NumaBinding> ranks;  ///< Empty on a machine with one node, where nothing is bound.

  void serialize(auto& archive) { archive(nodes, ranks); }
};

/// This machine's nodes, as they are when the object is made. Only the thread that made it may use it.
class NumaMachine {
 public:
  /// Reads the machine's topology, which takes some milliseconds. Throws if that fails.
  NumaMachine();
  ~NumaMachine();

  /// How many of the machine's nodes have CPUs, whether or not this process may use them.
  [[nodiscard]] uint64_t node_count() const;
  /// The nodes that have a CPU of the calling thread's affinity mask, by rising number.
  [[nodiscard]] std::vector<NumaNode> allowed_nodes() const;

  /// Binds all threads of this process, and so those that they start later, to the allowed CPUs of one of
  /// `allowed_nodes`. The calling thread and those that it starts take their memory from that node while it
  /// has any, and then from others. Throws if the threads cannot be bound. The result's `rank` is left at 0.
  NumaBinding bind_to(uint64_t node);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace feedbench

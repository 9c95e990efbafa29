#include "os/numa.hpp"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.hpp"

namespace feedbench {
namespace {

using HwlocTopology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

Bitmap empty_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

std::string as_list(const Bitmap& bitmap) {
  char* text = nullptr;
  hwloc_bitmap_list_asprintf(&text, bitmap.get());
  const std::unique_ptr<char, void (*)(void*)> owned(text, std::free);
  return owned ? owned.get() : "";
}

HwlocTopology load_hwloc_topology() {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) throw system_failure("read", "the NUMA topology");
  HwlocTopology topology(handle, hwloc_topology_destroy);
  // A cpuset may allow the CPUs of a node and not its memory, and hwloc would then leave the node out.
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // That component moves the thread to every CPU in turn, to learn nothing that is needed here.
  hwloc_topology_set_components(handle, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(handle) != 0) throw system_failure("read", "the NUMA topology");
  // With such a topology, hwloc's calls to bind do nothing and report success.
  if (hwloc_topology_is_thissystem(handle) == 0) {
    throw failure("hwloc was given a topology that it does not take for this machine's, so it binds nothing",
                  "unset HWLOC_XMLFILE and HWLOC_SYNTHETIC, or set HWLOC_THISSYSTEM=1");
  }
  return topology;
}

/// The CPUs of each node that has any, by the node's number.
std::map<uint64_t, Bitmap> cpus_by_node(hwloc_topology_t topology) {
  const int count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE);
  std::vector<hwloc_obj_t> nodes(std::max(count, 0));
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, i);
  // hwloc gives a node that is only memory (HBM, CXL) the CPUs that are near it. A CPU's own node is the
  // narrowest of those that list it, and among equals the kernel numbers it first.
  std::ranges::sort(nodes, {}, [](hwloc_obj_t node) {
    return std::pair(hwloc_bitmap_weight(node->cpuset), node->os_index);
  });

  std::map<uint64_t, Bitmap> cpus;
  const Bitmap taken = empty_bitmap();
  for (const hwloc_obj* node : nodes) {
    Bitmap own = empty_bitmap();
    hwloc_bitmap_andnot(own.get(), node->cpuset, taken.get());
    hwloc_bitmap_or(taken.get(), taken.get(), node->cpuset);
    if (hwloc_bitmap_iszero(own.get()) == 0) cpus.emplace(node->os_index, std::move(own));
  }
  return cpus;
}

}  // namespace

struct NumaMachine::State {
  HwlocTopology topology = load_hwloc_topology();
  /// By node. `NumaMachine` reduces each to the CPUs that this process may use, which may be none.
  std::map<uint64_t, Bitmap> cpus = cpus_by_node(topology.get());
};

NumaMachine::NumaMachine() : state_(std::make_unique<State>()) {
  const Bitmap allowed = empty_bitmap();
  if (hwloc_get_cpubind(state_->topology.get(), allowed.get(), HWLOC_CPUBIND_THREAD) != 0)
    throw system_failure("read", "the CPU affinity");
  for (const auto& [node, cpus] : state_->cpus) hwloc_bitmap_and(cpus.get(), cpus.get(), allowed.get());
}

NumaMachine::~NumaMachine() = default;

uint64_t NumaMachine::node_count() const { return state_->cpus.size(); }

std::vector<NumaNode> NumaMachine::allowed_nodes() const {
  std::vector<NumaNode> nodes;
  for (const auto& [node, cpus] : state_->cpus) {
    const int count = hwloc_bitmap_weight(cpus.get());
    if (count > 0) nodes.push_back({.number = node, .cpus = static_cast<uint64_t>(count)});
  }
  return nodes;
}

NumaBinding NumaMachine::bind_to(uint64_t node) {
  hwloc_topology_t topology = state_->topology.get();
  const Bitmap& cpus = state_->cpus.at(node);
  if (hwloc_set_cpubind(topology, cpus.get(), HWLOC_CPUBIND_PROCESS) != 0)
    throw system_failure("bind to", fmt::format("NUMA node {}", node));

  const Bitmap memory = empty_bitmap();
  hwloc_bitmap_only(memory.get(), node);
  // Without HWLOC_MEMBIND_STRICT this is a preference. Linux keeps it for each thread, and has no call for a
  // whole process.
  const int status = hwloc_set_membind(topology, memory.get(), HWLOC_MEMBIND_BIND,
                                       HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
  return {.node = node, .cpus = as_list(cpus), .memory_preferred = status == 0};
}

}  // namespace feedbench

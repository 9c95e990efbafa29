#include "bench/simulated_link.hpp"

#include <algorithm>

#include "bench/registry.hpp"
#include "cluster/values.hpp"

namespace feedbench {
namespace {

Error unreachable_link() {
  return failure(ErrorCode::kUnsupported, "the ranks cannot share the link of simulated storage",
                 "run them on one machine, in one container, with System V shared memory allowed");
}

}  // namespace

SharedMemory::Address LinkHolder::create() {
  const SharedMemory::Address address = shared_.create(sizeof own_queue_);
  if (shared_.data() == nullptr) throw unreachable_link();
  return address;
}

void LinkHolder::join(const Registry& registry, const Job& job, Cluster& cluster, const Topology& topology) {
  const auto simulated_folders = std::ranges::count_if(job.folders, [&](const Location& folder) {
    return find_backend(registry.backends, folder.backend).traits.simulated;
  });
  std::optional<SharedMemory::Address> address = job.options.shared_link;
  if (!address && simulated_folders > 1 && topology.hostnames.size() == 1)
    address = decided_by_rank_zero(cluster, [&] { return create(); });
  if (!address) return;

  collectively(cluster, [&] {
    if (shared_.data() == nullptr) shared_.attach(*address);
    if (shared_.data() == nullptr) throw unreachable_link();
  });
}

SimulatedLink LinkHolder::link(uint64_t ranks) {
  if (shared_.data() != nullptr) return {.free_at = reinterpret_cast<std::atomic<int64_t>*>(shared_.data())};
  return {.free_at = &own_queue_, .share = 1 / static_cast<double>(ranks)};
}

}  // namespace feedbench

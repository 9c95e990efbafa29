#include "bench/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/values.hpp"
#include "os/limits.hpp"
#include "storage/posix.hpp"

namespace feedbench {
namespace {

/// What MPI and the rank itself use, besides the benchmark.
constexpr uint64_t kOwnThreads = 4;
constexpr uint64_t kOwnFiles = 32;
constexpr uint64_t kOwnMemoryBytes = 4 * kMiB;

/// Something that a host limits, and how much of it the job needs there.
struct LimitedResource {
  enum class Measure : uint8_t { kCount, kBytes };

  std::string_view name;
  uint64_t needed = 0;
  std::optional<uint64_t> limit;  ///< Nothing where there is none.
  std::string_view how_to_raise;
  Measure measure = Measure::kCount;

  [[nodiscard]] std::string show(uint64_t amount) const {
    return measure == Measure::kBytes ? format_bytes(static_cast<double>(amount)) : std::to_string(amount);
  }
};

/// Open files and address space are limited for each process, and threads and memory for a host's ranks
/// together.
std::vector<LimitedResource> limited_resources(const RankContext& context, const Needs& needs,
                                               const Limits& limits) {
  const Cluster& cluster = context.cluster();
  const uint64_t local_ranks = context.placement().local_ranks;
  // Rank 0 has a socket to every rank on another host.
  const uint64_t sockets = cluster.rank() == 0 ? cluster.size() - local_ranks : 0;
  return {{.name = "open files",
           .needed = needs.open_files + sockets + kOwnFiles,
           .limit = limits.open_files,
           .how_to_raise = "ulimit -n"},
          {.name = "threads",
           .needed = local_ranks * (needs.threads + kOwnThreads),
           .limit = limits.threads,
           .how_to_raise = "ulimit -u, or the cgroup's pids.max"},
          {.name = "address space",
           .needed = (needs.threads * limits.thread_stack_bytes) + needs.buffer_bytes,
           .limit = limits.address_space,
           .how_to_raise = "ulimit -v",
           .measure = LimitedResource::Measure::kBytes},
          {.name = "memory",
           .needed = local_ranks * (needs.buffer_bytes + kOwnMemoryBytes),
           .limit = usable_memory(),
           .how_to_raise = "the cgroup's memory.max",
           .measure = LimitedResource::Measure::kBytes}};
}

void check_resource(const LimitedResource& resource, const std::string& how_to_lower) {
  if (!resource.limit || resource.needed <= *resource.limit) return;
  throw failure(fmt::format("the limit on {} is {}, and this job needs {}", resource.name,
                            resource.show(*resource.limit), resource.show(resource.needed)),
                fmt::format("raise it ({}), or {}", resource.how_to_raise, how_to_lower));
}

/// The needs of the benchmark and of its folders' back ends together.
Needs with_storage_costs(const RankContext& context, const Needs& needs) {
  Needs all = needs;
  for (const auto& [key, load] : needs.loads) {
    const StorageCost cost = context.cost(key, load);
    all.threads += cost.threads;
    all.open_files += cost.open_files;
    all.buffer_bytes += cost.buffer_bytes;
    if (!contains(all.how_to_lower, cost.how_to_lower)) all.how_to_lower += ", or " + cost.how_to_lower;
  }
  return all;
}

/// How many CPUs a rank may run on.
struct CpuBinding {
  uint64_t allowed_cpus = 0;
  uint64_t host_cpus = 0;

  void serialize(auto& archive) { archive(allowed_cpus, host_cpus); }
};

/// Collective. Warns of the first rank that is bound to fewer CPUs than it could use and its host has.
void warn_of_binding(const RankContext& context, const Limits& limits, uint64_t wanted_cpus) {
  const Topology& topology = context.topology();
  // A binding to a NUMA node is what the user has asked for.
  const CpuBinding own{.allowed_cpus = context.facts().cpus_before_numa.value_or(limits.allowed_cpus),
                       .host_cpus = limits.host_cpus};
  bool has_warned = false;
  gather_each(context.cluster(), own, [&](int rank, const CpuBinding& binding) {
    const bool has_enough = binding.allowed_cpus >= std::min(binding.host_cpus, wanted_cpus);
    if (has_enough || has_warned) return;
    has_warned = true;
    const std::string& hostname = topology.hostnames[topology.host_of[rank]];
    context.events().say(
        fmt::format("rank {} on {} is bound to {} of {} CPUs, which all its readers must share, so AU "
                    "may be too low. Launch with --bind-to none (mpirun) or --cpu-bind=none (srun)",
                    rank, hostname, binding.allowed_cpus, binding.host_cpus),
        Note::Kind::kWarning);
  });
}

}  // namespace

void check_limits(const RankContext& context, const Needs& needs) {
  const Limits limits = raise_limits();
  collectively(context.cluster(), [&] {
    const Needs all = with_storage_costs(context, needs);
    for (const LimitedResource& resource : limited_resources(context, all, limits))
      check_resource(resource, all.how_to_lower);
  });
  warn_of_binding(context, limits, needs.cpus);
}

void warn_of_queue_depth(const RankContext& context) {
  const uint64_t depth = context.job().values.get<StorageSettings>().io_depth;
  if (depth <= 1) return;
  const std::vector<bool> has_io_uring = gather_all(context.cluster(), io_uring_allowed());
  on_rank_zero(context.cluster(), [&] {
    const auto first = std::ranges::find(has_io_uring, false);
    if (first == has_io_uring.end()) return;
    const Topology& topology = context.topology();
    const std::string& hostname = topology.hostnames[topology.host_of[first - has_io_uring.begin()]];
    context.events().say(
        fmt::format(
            "{} forbids io_uring, or its Linux is older than 5.6. So {} of {} will make plain reads, with a "
            "queue depth of 1, and not of {} as reader.io_depth says",
            hostname, std::ranges::count(has_io_uring, false), counted(has_io_uring.size(), "rank"), depth),
        Note::Kind::kWarning);
  });
}

}  // namespace feedbench

#include "checks.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "cluster/values.hpp"
#include "loader/loader.hpp"
#include "os/limits.hpp"

namespace feedbench {
namespace {

/// What MPI and the rank itself use, besides the readers.
constexpr uint64_t kOwnThreads = 4;
constexpr uint64_t kOwnFiles = 32;
constexpr uint64_t kOwnMemory = 4 * kMiB;

void require(uint64_t needed, std::optional<uint64_t> limit, std::string_view what, std::string_view how,
             bool bytes = false) {
  if (!limit || needed <= *limit) return;
  const auto shown = [&](uint64_t value) {
    return bytes ? format_bytes(static_cast<double>(value)) : std::to_string(value);
  };
  throw failure(
      fmt::format("the limit on {} is {}, and this job needs {}", what, shown(*limit), shown(needed)),
      fmt::format("raise it ({}), or lower reader.read_threads", how));
}

struct HostView {
  DatasetView dataset;
  bool local = false;
  std::string place;  ///< The machine, device and inode of the folder.
  void serialize(auto& archive) { archive(dataset, local, place); }
};

std::optional<bool> is_shared(const std::vector<HostView>& views) {
  std::optional<bool> shared = true;
  for (const HostView& view : views) {
    const HostView& first = views[0];
    if (view.dataset.id != first.dataset.id || (view.local && first.local && view.place != first.place))
      return false;
    // One host may export its own disk to the others, or hold a copy: that cannot be told from here.
    if (view.local != first.local) shared.reset();
  }
  return shared;
}

}  // namespace

void check_limits(const Workload& workload, const Rank& rank) {
  const Placement place = rank.census.placement(rank.cluster.rank());
  const Limits limits = raise_limits();
  const auto& reader = workload.reader;
  together(rank.cluster, [&] {
    const LoaderNeeds needs =
        workload.workflow.train ? loader_needs(workload, rank.cluster.size()) : LoaderNeeds();
    const uint64_t readers = needs.threads;
    const uint64_t buffers = needs.buffer_bytes;
    // Rank 0 has a socket to every rank on another host.
    const uint64_t sockets = rank.cluster.rank() == 0 ? rank.cluster.size() - place.local_ranks : 0;
    require(needs.open_files + sockets + kOwnFiles, limits.open_files, "open files", "ulimit -n");
    require(place.local_ranks * (readers + kOwnThreads), limits.threads, "threads",
            "ulimit -u, or the cgroup's pids.max");
    require((readers * limits.thread_stack_bytes) + buffers, limits.address_space, "address space",
            "ulimit -v", true);
    require(place.local_ranks * (buffers + kOwnMemory), usable_memory(), "memory",
            "the cgroup's memory.max; or lower reader.transfer_size", true);
  });
  const auto cpus = gather_all(rank.cluster, std::pair(limits.allowed_cpus, limits.host_cpus));
  for (size_t other = 0; other < cpus.size() && workload.workflow.train; ++other) {
    const auto [allowed, all] = cpus[other];
    if (allowed >= std::min(all, std::max<uint64_t>(reader.read_threads, 2))) continue;
    rank.events.say(
        fmt::format(
            "rank {} on {} is bound to {} of {} CPUs, which all its readers must share, so AU may be too "
            "low. Launch with --bind-to none (mpirun) or --cpu-bind=none (srun)",
            other, rank.census.hostnames[rank.census.host_of[other]], allowed, all),
        Note::Kind::kWarning);
    break;
  }
}

std::optional<bool> check_same_dataset(const Workload& workload, const Catalog& catalog, Storage& storage,
                                       const Mount& mount, const Rank& rank) {
  if (!workload.has_files()) return std::nullopt;
  const Placement place = rank.census.placement(rank.cluster.rank());
  std::optional<HostView> own;
  together(rank.cluster, [&] {
    if (place.local_rank != 0) return;
    const DatasetView dataset =
        rank.cluster.rank() == 0 ? catalog.view : view_dataset(workload, catalog, storage);
    struct stat info{};
    stat(catalog.train.folder.c_str(), &info);
    own = {dataset, mount.is_local(),
           fmt::format("{} {} {}", rank.census.machines[place.host], info.st_dev, info.st_ino)};
  });
  std::vector<HostView> views;
  gather_each(rank.cluster, own, [&](int from, const std::optional<HostView>& view) {
    if (!view) return;
    views.push_back(*view);
    if (view->dataset.fingerprint == views[0].dataset.fingerprint) return;
    Error error = failure(
        fmt::format("{} holds other data ({}) than on {} ({})", workload.dataset.folder,
                    view->dataset.fingerprint, rank.census.hostnames[0], views[0].dataset.fingerprint),
        "mount the same storage at that path on every host");
    error.host = rank.census.hostnames[rank.census.host_of[from]];
    throw error;
  });
  return is_shared(views);
}

void check_rules(const Job& job, const Joined& world, EventSink& events) {
  Clients clients{.accelerators = world.pids.size(),
                  .memory_source = job.stated_memory_gib > 0 ? "stated" : "measured"};
  for (const HostRanks& host : world.hosts) {
    clients.accelerators_by_host.push_back(host.ranks.size());
    clients.memory_gib += job.stated_memory_gib > 0
                              ? job.stated_memory_gib
                              : static_cast<double>(host.facts.usable_memory_bytes) / kGiB;
  }
  const Edition edition = find_edition(job.edition, job.settings.name());
  const Assessment rules = assess(edition, job.settings, clients);
  const std::string objections = rules.objections();
  if (job.must_count && !objections.empty())
    throw usage_error(objections, "`feedbench datasize` gives the size; or leave out --category");
  events.post(rules);
  // Nobody expects a workload of their own to count.
  if (job.edition.empty() && !has(edition.workloads, builtin_spelling(job.settings.name()))) return;
  events.say(objections.empty() ? fmt::format("This run meets the {} rules so far, in the {} division",
                                              rules.edition, rules.division)
                                : "note: " + objections);
}

void check_space(const std::string& folder, double bytes, uint64_t files, std::string_view what) {
  const Space space = free_space(folder);
  const char* fix = "free some space, or choose another folder";
  if (space.bytes && bytes > static_cast<double>(*space.bytes)) {
    throw failure(ErrorCode::kNoSpace,
                  fmt::format("not enough space for {} in {}: it needs {} more, and {} is free", what, folder,
                              format_bytes(bytes), format_bytes(static_cast<double>(*space.bytes))),
                  fix);
  }
  if (space.files && files > *space.files) {
    throw failure(ErrorCode::kNoSpace,
                  fmt::format("not enough inodes for {} in {}: it needs {} more, and {} are free", what,
                              folder, files, *space.files),
                  fix);
  }
}

}  // namespace feedbench

#include "local_limits.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <array>

#include "os/limits.hpp"

namespace feedbench {
namespace {

/// What starting ranks on this machine takes.
struct LaunchNeeds {
  uint64_t open_files = 0;  ///< The launcher's pipes and sockets.
  uint64_t threads = 0;     ///< Of the launcher and the ranks together.
};

/// The figures were measured with Open MPI 4.1 and MPICH 4.0.
LaunchNeeds launch_needs(LauncherType type, uint64_t ranks) {
  if (type != LauncherType::kHydra) return {.open_files = (4 * ranks) + 30, .threads = (4 * ranks) + 4};
  return {.open_files = (3 * ranks) + 16, .threads = (2 * ranks) + 2};
}

/// A limit that is a likely cause of a failed launch when it is below `enough`.
struct SuspectLimit {
  decltype(RLIMIT_AS) resource;
  rlim_t enough;
  const char* name;
};

constexpr std::array kSuspectLimits{
    SuspectLimit{.resource = RLIMIT_FSIZE, .enough = 64 * kMiB, .name = "file size (ulimit -f)"},
    SuspectLimit{.resource = RLIMIT_AS, .enough = kGiB, .name = "address space (ulimit -v)"},
    SuspectLimit{.resource = RLIMIT_STACK, .enough = kMiB, .name = "the stack (ulimit -s)"},
    SuspectLimit{.resource = RLIMIT_CPU, .enough = RLIM_INFINITY, .name = "CPU time (ulimit -t)"},
};

/// A folder for MPI's session and shared-memory files counts as full below this.
constexpr uint64_t kEnoughFreeBytesForMpi = 16 * kMiB;

}  // namespace

void check_local_limits(const Launcher& launcher, const Hosts& hosts) {
  uint64_t local_ranks = 0;
  for (const Host& host : hosts) {
    if (host.is_local) local_ranks += host.ranks;
  }
  const auto require = [&](std::string_view what, uint64_t limit, uint64_t needed, std::string_view setting) {
    if (limit >= needed) return;
    throw failure(fmt::format("the limit on {} is {}, and starting {} on this host needs {}", what, limit,
                              counted(local_ranks, "rank"), needed),
                  fmt::format("raise it ({}), or run fewer ranks a host", setting));
  };
  const LaunchNeeds needs = launch_needs(launcher.type, local_ranks);
  const Limits limits = raise_limits();
  if (limits.open_files) require("open files", *limits.open_files, needs.open_files, "ulimit -n");
  if (limits.threads) {
    const uint64_t all_threads = needs.threads + threads_in_use(*limits.threads);
    require("threads", *limits.threads, all_threads, "ulimit -u, or the cgroup's pids.max");
  }
}

std::string local_shortage_advice() {
  Strings advice;
  for (const SuspectLimit& suspect : kSuspectLimits) {
    rlimit limit{};
    if (getrlimit(suspect.resource, &limit) != 0) continue;
    if (limit.rlim_cur < suspect.enough) advice.push_back(fmt::format("raise the limit on {}", suspect.name));
  }
  const std::string temporary_folder = environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR");
  for (const std::string& folder : Strings{temporary_folder, "/dev/shm"}) {
    const std::optional<uint64_t> free_bytes = free_space(folder).bytes;
    if (free_bytes && *free_bytes < kEnoughFreeBytesForMpi)
      advice.push_back("free some space in " + folder + ", which MPI uses");
  }
  return join(advice, ", and ");
}

}  // namespace feedbench

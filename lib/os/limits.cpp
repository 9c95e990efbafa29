#include "os/limits.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

std::optional<uint64_t> raised(auto resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  const rlimit highest{limit.rlim_max, limit.rlim_max};
  if (setrlimit(resource, &highest) == 0) limit = highest;
  return limit.rlim_cur == RLIM_INFINITY ? std::nullopt : std::optional<uint64_t>(limit.rlim_cur);
}

}  // namespace

Limits raise_limits() {
  Limits limits{.open_files = raised(RLIMIT_NOFILE),
                .threads = raised(RLIMIT_NPROC),
                .address_space = raised(RLIMIT_AS)};
  if (getuid() == 0) limits.threads.reset();  // The kernel does not hold root to it.
  if (const auto group = cgroup_limit("pids", "pids.max", "pids.max")) {
    limits.threads = std::min(*group, limits.threads.value_or(*group));
  }
  pthread_attr_t defaults;
  pthread_getattr_default_np(&defaults);
  pthread_attr_getstacksize(&defaults, &limits.thread_stack_bytes);
  pthread_attr_destroy(&defaults);
  limits.host_cpus = sysconf(_SC_NPROCESSORS_ONLN);
  cpu_set_t allowed;
  limits.allowed_cpus =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : limits.host_cpus;
  return limits;
}

uint64_t threads_in_use(uint64_t limit) {
  const bool is_of_cgroup = cgroup_limit("pids", "pids.max", "pids.max") == limit;
  uint64_t threads = 0;
  for (const auto& process : is_of_cgroup ? Strings{"self"} : names_in("/proc")) {
    // The folder has a link for each thread, and two of its own.
    struct stat info{};
    const bool counts = is_of_cgroup || parse_digits(process);
    if (counts && stat(("/proc/" + process + "/task").c_str(), &info) == 0 && info.st_uid == getuid())
      threads += info.st_nlink - 2;
  }
  return threads;
}

Space free_space(const std::string& path) {
  struct statvfs info{};
  Space space;
  if (statvfs(nearest_existing(path).c_str(), &info) != 0) return space;
  if (info.f_blocks != 0) space.bytes = info.f_bavail * info.f_frsize;
  if (info.f_files != 0) space.files = info.f_favail;
  return space;
}

bool drop_kernel_caches() {
  const Descriptor control(open("/proc/sys/vm/drop_caches", O_WRONLY | O_CLOEXEC));
  if (!control) return false;
  sync();
  return write(control.get(), "3", 1) == 1;
}

}  // namespace feedbench

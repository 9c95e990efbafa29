#include "os/limits.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.hpp"
#include "cgroup.hpp"
#include "os/process.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

/// Raises a soft limit to its hard limit, and returns the limit that then holds. Nothing means unlimited.
std::optional<uint64_t> raise_soft_limit(auto resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  const rlimit highest{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  if (setrlimit(resource, &highest) == 0) limit = highest;
  if (limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

uint64_t default_thread_stack_bytes() {
  pthread_attr_t defaults;
  pthread_getattr_default_np(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return bytes;
}

/// The number of threads of the process that has this name in /proc. 0 if it has ended or is another user's.
uint64_t own_threads_of(const std::string& process) {
  struct stat info{};
  if (stat(("/proc/" + process + "/task").c_str(), &info) != 0 || info.st_uid != getuid()) return 0;
  // The folder has a hard link for each thread, besides the two that every folder has.
  constexpr uint64_t kLinksOfEmptyFolder = 2;
  return info.st_nlink - kLinksOfEmptyFolder;
}

}  // namespace

Limits raise_limits() {
  Limits limits;
  limits.open_files = raise_soft_limit(RLIMIT_NOFILE);
  limits.threads = raise_soft_limit(RLIMIT_NPROC);
  limits.address_space = raise_soft_limit(RLIMIT_AS);
  // The kernel does not hold root to RLIMIT_NPROC.
  if (getuid() == 0) limits.threads.reset();
  const std::optional<uint64_t> of_cgroup = cgroup_thread_limit();
  if (of_cgroup) limits.threads = std::min(*of_cgroup, limits.threads.value_or(*of_cgroup));
  limits.thread_stack_bytes = default_thread_stack_bytes();
  limits.host_cpus = sysconf(_SC_NPROCESSORS_ONLN);
  limits.allowed_cpus = limits.host_cpus;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) limits.allowed_cpus = CPU_COUNT(&allowed);
  return limits;
}

uint64_t threads_in_use(uint64_t limit) {
  if (cgroup_thread_limit() == limit) return own_threads_of("self");
  uint64_t threads = 0;
  for (const auto& name : names_in("/proc")) {
    const bool is_process = parse_digits(name).has_value();
    if (is_process) threads += own_threads_of(name);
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
  // 1 drops the page cache, 2 the cached names and inodes, and 3 both.
  return write(control.get(), "3", 1) == 1;
}

bool drop_kernel_caches_through_sudo(std::optional<Duration> timeout) {
  const Command sudo{.words = {"sudo", "-n", "sh", "-c", "echo 3 > /proc/sys/vm/drop_caches"}};
  const Completed done = run_command(sudo, timeout);
  if (!done.status) return false;
  if (done.status == 0) return true;
  const Strings lines = split(done.errors, "\n");
  throw failure(lines.empty() ? fmt::format("sudo exited with status {}", *done.status) : lines.back());
}

}  // namespace feedbench

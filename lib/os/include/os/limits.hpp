#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace feedbench {

/// What this process may use. An empty value has no limit.
struct Limits {
  std::optional<uint64_t> open_files;
  std::optional<uint64_t> threads;  ///< For all of this user's, or this cgroup's, processes together.
  std::optional<uint64_t> address_space;
  uint64_t thread_stack_bytes = 0;
  uint64_t allowed_cpus = 0;
  uint64_t host_cpus = 0;
};

/// Raises each soft limit as far as its hard limit allows, and returns the result.
Limits raise_limits();

/// The threads that count against `Limits::threads` now, if that is `limit`: at least this process's own.
uint64_t threads_in_use(uint64_t limit);

/// What is left on the file system that holds `path`, or would hold it. An empty value is not reported there.
struct Space {
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> files;
};
Space free_space(const std::string& path);

/// Writes out and forgets the whole page cache. False when this user may not.
bool drop_kernel_caches();

}  // namespace feedbench

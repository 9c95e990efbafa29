#pragma once

// The multiple of which O_DIRECT needs the offsets and lengths of a file's reads and writes to be.

#include <cstdint>
#include <optional>

#include "base/files.hpp"

namespace feedbench {

/// Even where less would do, so that a workload makes the same requests on all common devices.
constexpr uint64_t kLeastAlignment = 4 * kKiB;
/// Linux's largest sector, and the largest page of an Arm host. All buffers begin at a multiple of it.
constexpr uint64_t kMostAlignment = 64 * kKiB;

/// The nearest multiple of `alignment` at or below `value`.
constexpr uint64_t align_down(uint64_t value, uint64_t alignment) { return value / alignment * alignment; }
/// The nearest multiple of `alignment` at or above `value`.
constexpr uint64_t align_up(uint64_t value, uint64_t alignment) {
  return align_down(value + alignment - 1, alignment);
}

/// What one call of statx(2) says of an open file.
struct DirectFileFacts {
  uint64_t size = 0;
  /// Within the two bounds above. Nothing before Linux 6.1, and on file systems that do not report it.
  std::optional<uint64_t> alignment;
};

/// Nothing, with `errno` set, if the call fails.
std::optional<DirectFileFacts> direct_file_facts(const Descriptor& file);

}  // namespace feedbench

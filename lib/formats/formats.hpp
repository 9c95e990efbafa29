#pragma once

// What the formats share, and their entries for the registry.

#include "base/error.hpp"
#include "formats/format.hpp"

namespace feedbench {

extern const Format kTfrecord;
extern const Format kNpz;

/// "PATH is damaged: FAULT".
Error damaged(const std::string& path, std::string_view fault);
/// The file is sound, as far as can be told, but does not hold the number of samples that the workload says.
Error wrong_sample_count(const ReadRequest& request, uint64_t found);

/// Both continue from `crc`, which is 0 at the start.
uint32_t crc32c(uint32_t crc, Bytes bytes);
uint32_t crc32(uint32_t crc, Bytes bytes);

/// Copies as much of `bytes`, from `offset` on, as fits, and returns how much that was.
inline uint64_t copy_from(Bytes bytes, uint64_t offset, Buffer out) {
  return bytes.copy(out.data(), out.size(), offset);
}

}  // namespace feedbench

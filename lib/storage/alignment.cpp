#include "storage/alignment.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>

namespace feedbench {
namespace {

// The headers that feedbench is built with may be older than the kernel that it runs on, so these are spelled
// out: STATX_DIOALIGN, and the place of stx_dio_offset_align among the 32-bit words of struct statx.
constexpr unsigned kStatxDirectAlignment = 0x2000;
constexpr size_t kOffsetAlignmentWord = 0x9c / sizeof(uint32_t);

}  // namespace

std::optional<DirectFileFacts> direct_file_facts(const Descriptor& file) {
  struct statx info{};
  if (statx(file.get(), "", AT_EMPTY_PATH, STATX_SIZE | kStatxDirectAlignment, &info) != 0)
    return std::nullopt;
  const auto words = std::bit_cast<std::array<uint32_t, sizeof info / sizeof(uint32_t)>>(info);
  const uint64_t reported = (info.stx_mask & kStatxDirectAlignment) != 0 ? words[kOffsetAlignmentWord] : 0;
  DirectFileFacts facts{.size = info.stx_size};
  if (reported != 0) facts.alignment = std::clamp(reported, kLeastAlignment, kMostAlignment);
  return facts;
}

}  // namespace feedbench

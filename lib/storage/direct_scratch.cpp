#include "direct_scratch.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>

#include "storage/alignment.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kHugePageBytes = 2 * kMiB;

/// Memory for `std::free`, which begins at a huge page.
Buffer allocate_in_huge_pages(uint64_t size) {
  void* memory = nullptr;
  if (posix_memalign(&memory, kHugePageBytes, size) != 0) throw std::bad_alloc();
  // Where this fails, small pages serve as well.
  madvise(memory, size, MADV_HUGEPAGE);
  return {static_cast<char*>(memory), size};
}

/// Deals out parts of huge pages. Any thread may call it.
class HugePageParts {
 public:
  /// At least `size` bytes, which is less than a huge page.
  Buffer take(uint64_t size) {
    const std::lock_guard lock(mutex_);
    const auto fitting = returned_.lower_bound(size);
    if (fitting != returned_.end()) {
      const Buffer part(fitting->second, fitting->first);
      returned_.erase(fitting);
      return part;
    }
    if (unused_.size() < size) add_page();
    const Buffer part = unused_.first(size);
    unused_ = unused_.subspan(size);
    return part;
  }

  void give_back(Buffer part) {
    const std::lock_guard lock(mutex_);
    returned_.emplace(part.size(), part.data());
  }

 private:
  void add_page() {
    const Buffer page = allocate_in_huge_pages(kHugePageBytes);
    if (!unused_.empty()) returned_.emplace(unused_.size(), unused_.data());
    unused_ = page;
  }

  std::mutex mutex_;                         ///< Guards the members below.
  Buffer unused_;                            ///< The rest of the newest page.
  std::multimap<uint64_t, char*> returned_;  ///< By size.
};

/// It is never destroyed, since a thread may give its part back while the process exits.
HugePageParts& huge_page_parts() {
  static auto* const parts = new HugePageParts;
  return *parts;
}

}  // namespace

Buffer DirectScratch::get(uint64_t size) {
  if (size > memory_.size()) {
    uint64_t wanted = align_up(size, kMostAlignment);
    // The process keeps each part that is outgrown, so a buffer must grow in few steps.
    if (!memory_.empty() && wanted < kHugePageBytes) wanted = std::bit_ceil(wanted);
    release();
    memory_ = wanted < kHugePageBytes ? huge_page_parts().take(wanted) : allocate_in_huge_pages(wanted);
  }
  return memory_.first(size);
}

void DirectScratch::release() {
  if (memory_.size() >= kHugePageBytes) {
    std::free(memory_.data());
  } else if (!memory_.empty()) {
    huge_page_parts().give_back(memory_);
  }
  memory_ = {};
}

}  // namespace feedbench

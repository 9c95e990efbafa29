#include "storage/scratch.hpp"

#include <mutex>
#include <optional>
#include <vector>

namespace feedbench {
namespace {

/// The buffers that threads have given up, the latest last.
struct SpareScratch {
  std::mutex mutex;
  std::vector<Scratch> buffers;
};

/// It is never destroyed, since a thread may still read while the process exits.
SpareScratch& spare_scratch() {
  static auto* const spare = new SpareScratch;
  return *spare;
}

Scratch take_spare_scratch() {
  SpareScratch& spare = spare_scratch();
  const std::lock_guard lock(spare.mutex);
  if (spare.buffers.empty()) return {};
  Scratch latest = std::move(spare.buffers.back());
  spare.buffers.pop_back();
  return latest;
}

thread_local std::optional<Scratch> own_scratch;

}  // namespace

Buffer thread_scratch(uint64_t size) {
  if (!own_scratch) own_scratch = take_spare_scratch();
  return own_scratch->get(size);
}

void give_up_thread_scratch() {
  // A larger one would not be in the cache anyway, and should go when its thread ends.
  constexpr uint64_t kLargestShared = 2 * kMiB;
  if (!own_scratch || own_scratch->capacity() > kLargestShared) return;
  SpareScratch& spare = spare_scratch();
  const std::lock_guard lock(spare.mutex);
  spare.buffers.push_back(std::move(*own_scratch));
  own_scratch.reset();
}

}  // namespace feedbench

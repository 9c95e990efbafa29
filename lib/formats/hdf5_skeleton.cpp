#include "hdf5_skeleton.hpp"

#include <deque>

namespace feedbench {
namespace {

/// A skeleton of fewer units is as quickly built again.
constexpr uint64_t kLeastSharedUnits = 64;
/// About 60 MiB. The newest skeleton is kept whatever its size.
constexpr uint64_t kMostKeptUnits = uint64_t{1} << 20U;

/// The latest skeletons.
class SkeletonCache {
 public:
  /// Its lock is held while the skeleton is built, so that other threads wait for that one.
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Hdf5Skeleton> skeleton;
  };

  std::shared_ptr<Slot> slot_for(const std::string& key, uint64_t units) {
    const std::lock_guard lock(mutex_);
    if (const auto found = slots_.find(key); found != slots_.end()) return found->second;
    while (!order_.empty() && units_ + units > kMostKeptUnits) drop_oldest();
    units_ += units;
    order_.push_back({.key = key, .units = units});
    slots_[key] = std::make_shared<Slot>();
    return slots_[key];
  }

 private:
  struct Kept {
    std::string key;
    uint64_t units = 0;
  };

  void drop_oldest() {
    slots_.erase(order_.front().key);
    units_ -= order_.front().units;
    order_.pop_front();
  }

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;
  std::deque<Kept> order_;
  uint64_t units_ = 0;
};

}  // namespace

void Hdf5Skeleton::place_unit(uint64_t number, Span place) {
  if (const auto after = rows.lower_bound(place.offset); after != rows.begin()) {
    auto& [start, row] = *std::prev(after);
    if (start + row.bytes() == place.offset && row.first + row.count == number &&
        row.unit_size == place.length) {
      ++row.count;
      return;
    }
  }
  rows[place.offset] = {.first = number, .count = 1, .unit_size = place.length};
}

std::shared_ptr<const Hdf5Skeleton> shared_skeleton(const std::string& key, uint64_t units,
                                                    const std::function<Hdf5Skeleton()>& build) {
  if (units < kLeastSharedUnits) return std::make_shared<const Hdf5Skeleton>(build());
  static SkeletonCache cache;
  const auto slot = cache.slot_for(key, units);
  const std::lock_guard lock(slot->mutex);
  if (!slot->skeleton) slot->skeleton = std::make_shared<const Hdf5Skeleton>(build());
  return slot->skeleton;
}

}  // namespace feedbench

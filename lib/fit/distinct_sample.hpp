#pragma once

#include <map>

#include "numbers.hpp"

namespace feedbench::fit {

/// Counts distinct things in bounded memory, and keeps the sizes of a random sample of them: those with the
/// lowest hashes. The count is exact up to 65,536, and within about 1% above.
class DistinctSample {
 public:
  void add(uint64_t hash, uint64_t size) {
    if (sizes_.size() == kMostKept && hash > sizes_.rbegin()->first) return;
    uint64_t& kept = sizes_[hash];
    kept = std::max(kept, size);
    if (sizes_.size() > kMostKept) sizes_.erase(std::prev(sizes_.end()));
  }

  [[nodiscard]] double count() const {
    if (sizes_.size() < kMostKept) return static_cast<double>(sizes_.size());
    const double share_kept = static_cast<double>(sizes_.rbegin()->first) / 0x1p64;
    return static_cast<double>(kMostKept) / share_kept;
  }

  [[nodiscard]] Numbers sizes() const {
    return numbers_of(sizes_, [](const auto& entry) { return entry.second; });
  }

 private:
  static constexpr size_t kMostKept = 65536;

  std::map<uint64_t, uint64_t> sizes_;  ///< By hash.
};

}  // namespace feedbench::fit

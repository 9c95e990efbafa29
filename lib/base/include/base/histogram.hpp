#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>

#include "base/clock.hpp"

namespace feedbench {

/// Latencies in buckets of bounded relative width. Merging loses nothing, so it can be summed over ranks.
class Histogram {
 public:
  /// No percentile is further than this share from the true one. The maximum is exact.
  static constexpr double kRelativeError = 1.0 / 128;

  void merge(const Histogram& other);
  [[nodiscard]] uint64_t count() const;
  /// In seconds; 0 when empty. `share` is 0.99 for p99.
  [[nodiscard]] double percentile(double share) const;
  [[nodiscard]] double max() const { return to_seconds(Duration(max_)); }
  /// The sum of all latencies in seconds, within the same error.
  [[nodiscard]] double total() const;

  void serialize(auto& archive) { archive(counts_, max_); }

 private:
  friend class LiveHistogram;
  std::map<uint32_t, uint64_t> counts_;
  uint64_t max_ = 0;
};

/// The side that many threads add to, without a lock.
class LiveHistogram {
 public:
  void add(Duration latency);
  /// Returns what was added, and starts again.
  Histogram take();

 private:
  std::array<std::atomic<uint64_t>, 3776> counts_{};
  std::atomic<uint64_t> max_{0};
};

/// Raises `target` to at least `value`.
template <class T>
void raise_to(std::atomic<T>& target, T value) {
  for (T seen = target.load(); seen < value && !target.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace feedbench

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
  /// Buckets are log-linear: a latency in nanoseconds keeps this many of its leading bits.
  static constexpr unsigned kKeptBits = 7;
  /// The first kept bit is always 1, so the others divide each doubling of the latency into 64 buckets.
  static constexpr unsigned kBucketsPerDoubling = 1U << (kKeptBits - 1);
  /// Each value below 2^7 has a bucket of its own, and each of the 57 wider bit widths up to 64 adds one
  /// doubling: 128 + 57 * 64 = 3776.
  static constexpr unsigned kBuckets = (1U << kKeptBits) + ((64 - kKeptBits) * kBucketsPerDoubling);
  /// No percentile is further than this share from the true one: a bucket is at most 1/64 of its values
  /// wide, and its middle stands for them. The maximum is exact.
  static constexpr double kRelativeError = 0.5 / kBucketsPerDoubling;

  /// For one thread at a time. A negative latency counts as 0.
  void add(Duration latency);
  /// Adds all of the other's latencies.
  void merge(const Histogram& other);
  /// The number of latencies.
  [[nodiscard]] uint64_t count() const;
  /// In seconds; 0 when empty. `share` is 0.99 for p99.
  [[nodiscard]] double percentile(double share) const;
  /// In seconds; 0 when empty.
  [[nodiscard]] double max() const { return to_seconds(Duration(max_)); }
  /// The sum of all latencies in seconds, within the same error.
  [[nodiscard]] double total() const;
  /// The same, had no latency been longer than `seconds`.
  [[nodiscard]] double total_capped_at(double seconds) const;
  /// The number of latencies that are longer than `seconds`.
  [[nodiscard]] uint64_t count_above(double seconds) const;
  /// The latency in seconds up to which half of the total time was spent; 0 when empty. Unlike the median, it
  /// is not drawn down by the many calls that a buffer answers at once.
  [[nodiscard]] double typical_wait() const;

  void serialize(auto& archive) { archive(counts_, max_); }

 private:
  friend class LiveHistogram;
  std::map<uint32_t, uint64_t> counts_;
  uint64_t max_ = 0;
};

/// The side that many threads add to, without a lock. It takes 30 KB, used or not.
class LiveHistogram {
 public:
  /// A negative latency counts as 0.
  void add(Duration latency);
  /// Returns what was added, and starts again.
  Histogram take();

 private:
  std::array<std::atomic<uint64_t>, Histogram::kBuckets> counts_{};
  std::atomic<uint64_t> max_{0};
};

}  // namespace feedbench

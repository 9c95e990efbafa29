#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <map>

#include "base/clock.hpp"

namespace feedbench {

/// Counts latencies in buckets whose width grows with the latency, so the relative error is bounded. Merging
/// loses nothing, so histograms can be summed over ranks. One thread uses a histogram at a time.
class Histogram {
 public:
  /// A latency is a number of nanoseconds with this many bits.
  static constexpr unsigned kLatencyBits = std::numeric_limits<uint64_t>::digits;
  /// A bucket holds the latencies that agree in their length and in this many leading bits. Seven is the
  /// fewest that keep `kRelativeError` below 1%, and each further bit would double the number of buckets.
  static constexpr unsigned kKeptBits = 7;
  /// A latency of up to `kKeptBits` bits loses none, and so has a bucket of its own.
  static constexpr unsigned kExactBuckets = 1U << kKeptBits;
  /// Each further bit of length doubles the latency.
  static constexpr unsigned kDoublings = kLatencyBits - kKeptBits;
  /// The first kept bit is always 1, so only the other kept bits divide a doubling into buckets.
  static constexpr unsigned kBucketsPerDoubling = 1U << (kKeptBits - 1);
  /// Enough buckets for every latency, so that none has to be clamped.
  static constexpr unsigned kBuckets = kExactBuckets + (kDoublings * kBucketsPerDoubling);
  /// No percentile differs from the true one by more than this fraction. A bucket's width is at most
  /// 1 / `kBucketsPerDoubling` of its lowest latency, and its middle stands for all of its latencies.
  static constexpr double kRelativeError = 0.5 / kBucketsPerDoubling;

  /// Counts one latency. A negative latency counts as 0.
  void add(Duration latency);
  /// Adds all the latencies of `other`.
  void merge(const Histogram& other);
  /// The number of latencies.
  [[nodiscard]] uint64_t count() const;
  /// The latency in seconds that `share` of the latencies do not exceed: 0.99 gives p99. It is 0 when the
  /// histogram is empty.
  [[nodiscard]] double percentile(double share) const;
  /// The exact longest latency in seconds, or 0 when the histogram is empty.
  [[nodiscard]] double max() const { return to_seconds(Duration(max_nanoseconds_)); }
  /// The sum of all latencies in seconds, within `kRelativeError`.
  [[nodiscard]] double total() const;
  /// The sum of all latencies in seconds, where a latency longer than `seconds` counts as `seconds`.
  [[nodiscard]] double total_capped_at(double seconds) const;
  /// The number of latencies in the buckets whose middle is longer than `seconds`.
  [[nodiscard]] uint64_t count_above(double seconds) const;
  /// The time-weighted median in seconds: calls up to this latency took half of the total time. Unlike the
  /// plain median, it is not pulled down by many fast calls that a buffer answers. It is 0 when the histogram
  /// is empty.
  [[nodiscard]] double typical_wait() const;

  void serialize(auto& archive) { archive(counts_, max_nanoseconds_); }

 private:
  friend class LiveHistogram;
  std::map<uint32_t, uint64_t> counts_;  ///< By bucket. Empty buckets are left out.
  uint64_t max_nanoseconds_ = 0;
};

/// A histogram that many threads add to at once, without a lock. It has a counter for every bucket, and so
/// takes 30 KB even when it is empty.
class LiveHistogram {
 public:
  /// Counts one latency. Any thread may call it. A negative latency counts as 0.
  void add(Duration latency);
  /// Returns the latencies that were added, and empties this histogram. The result is exact only if no thread
  /// calls `add` meanwhile.
  Histogram take();
  /// The latencies so far. Any thread may ask at any time, and may then miss those that are being added.
  [[nodiscard]] Histogram snapshot() const;

 private:
  std::array<std::atomic<uint64_t>, Histogram::kBuckets> counts_{};
  std::atomic<uint64_t> max_nanoseconds_{0};
};

}  // namespace feedbench

#include "stats/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/atomic.hpp"

namespace feedbench {
namespace {

/// A latency's bucket is its kept leading bits, moved up by one doubling's buckets for each dropped bit.
constexpr uint32_t bucket_of(uint64_t nanoseconds) {
  const auto length = static_cast<unsigned>(std::bit_width(nanoseconds));
  const unsigned dropped_bits = std::max(length, Histogram::kKeptBits) - Histogram::kKeptBits;
  const auto leading_bits = static_cast<uint32_t>(nanoseconds >> dropped_bits);
  return (dropped_bits * Histogram::kBucketsPerDoubling) + leading_bits;
}

static_assert(bucket_of(UINT64_MAX) == Histogram::kBuckets - 1, "the longest latency takes the last bucket");
static_assert(Histogram::kRelativeError < 0.01, "percentiles are accurate to 1%");

/// The inverse of `bucket_of`: the latency in the middle of a bucket.
uint64_t middle_nanoseconds(uint32_t bucket) {
  if (bucket < Histogram::kExactBuckets) return bucket;
  const unsigned dropped_bits = 1 + ((bucket - Histogram::kExactBuckets) / Histogram::kBucketsPerDoubling);
  const uint64_t leading_bits = bucket - (dropped_bits * Histogram::kBucketsPerDoubling);
  const uint64_t lowest = leading_bits << dropped_bits;
  const uint64_t width = uint64_t{1} << dropped_bits;
  return lowest + (width / 2);
}

double middle_seconds(uint32_t bucket) { return to_seconds(Duration(middle_nanoseconds(bucket))); }

uint64_t nanoseconds_of(Duration latency) { return std::max<int64_t>(latency.count(), 0); }

}  // namespace

void Histogram::add(Duration latency) {
  const uint64_t nanoseconds = nanoseconds_of(latency);
  counts_[bucket_of(nanoseconds)] += 1;
  max_nanoseconds_ = std::max(max_nanoseconds_, nanoseconds);
}

void Histogram::merge(const Histogram& other) {
  for (const auto& [bucket, count] : other.counts_) counts_[bucket] += count;
  max_nanoseconds_ = std::max(max_nanoseconds_, other.max_nanoseconds_);
}

uint64_t Histogram::count() const {
  uint64_t total = 0;
  for (const auto& entry : counts_) total += entry.second;
  return total;
}

double Histogram::total() const { return total_capped_at(INFINITY); }

double Histogram::total_capped_at(double seconds) const {
  double total = 0;
  for (const auto& [bucket, count] : counts_)
    total += std::min(middle_seconds(bucket), seconds) * static_cast<double>(count);
  return total;
}

uint64_t Histogram::count_above(double seconds) const {
  uint64_t above = 0;
  for (const auto& [bucket, count] : counts_) {
    if (middle_seconds(bucket) > seconds) above += count;
  }
  return above;
}

double Histogram::typical_wait() const {
  double seconds_to_half = total() / 2;
  for (const auto& [bucket, count] : counts_) {
    seconds_to_half -= middle_seconds(bucket) * static_cast<double>(count);
    if (seconds_to_half <= 0) return middle_seconds(bucket);
  }
  return 0;
}

double Histogram::percentile(double share) const {
  const auto wanted = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count())));
  uint64_t seen = 0;
  for (const auto& [bucket, count] : counts_) {
    seen += count;
    if (seen >= wanted) return to_seconds(Duration(std::min(middle_nanoseconds(bucket), max_nanoseconds_)));
  }
  return 0;
}

void LiveHistogram::add(Duration latency) {
  const uint64_t nanoseconds = nanoseconds_of(latency);
  counts_[bucket_of(nanoseconds)].fetch_add(1, std::memory_order_relaxed);
  raise_to(max_nanoseconds_, nanoseconds);
}

Histogram LiveHistogram::snapshot() const {
  Histogram result;
  result.max_nanoseconds_ = max_nanoseconds_;
  for (uint32_t bucket = 0; bucket <= bucket_of(result.max_nanoseconds_); ++bucket) {
    if (counts_[bucket] != 0) result.counts_[bucket] = counts_[bucket];
  }
  return result;
}

Histogram LiveHistogram::take() {
  Histogram result;
  result.max_nanoseconds_ = max_nanoseconds_.exchange(0);
  // No bucket above that of the maximum has been used.
  const uint32_t last = bucket_of(result.max_nanoseconds_);
  for (uint32_t bucket = 0; bucket <= last; ++bucket) {
    if (counts_[bucket] != 0) result.counts_[bucket] = counts_[bucket].exchange(0);
  }
  return result;
}

}  // namespace feedbench

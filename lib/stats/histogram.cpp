#include "stats/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/atomic.hpp"

namespace feedbench {
namespace {

constexpr unsigned kBits = Histogram::kKeptBits;
constexpr unsigned kPerDoubling = Histogram::kBucketsPerDoubling;

constexpr uint32_t bucket_of(uint64_t value) {
  const unsigned shift = std::max(static_cast<unsigned>(std::bit_width(value)), kBits) - kBits;
  return (shift * kPerDoubling) + static_cast<uint32_t>(value >> shift);
}

static_assert(bucket_of(UINT64_MAX) == Histogram::kBuckets - 1);

uint64_t middle_of(uint32_t bucket) {
  const unsigned shift = std::max(bucket / kPerDoubling, 1U) - 1;
  return (uint64_t{bucket - (shift * kPerDoubling)} << shift) + ((uint64_t{1} << shift) / 2);
}

double seconds_of(uint32_t bucket) { return to_seconds(Duration(middle_of(bucket))); }

}  // namespace

void Histogram::add(Duration latency) {
  const auto value = static_cast<uint64_t>(std::max<int64_t>(latency.count(), 0));
  ++counts_[bucket_of(value)];
  max_ = std::max(max_, value);
}

void Histogram::merge(const Histogram& other) {
  for (const auto& [bucket, count] : other.counts_) counts_[bucket] += count;
  max_ = std::max(max_, other.max_);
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
    total += std::min(seconds_of(bucket), seconds) * static_cast<double>(count);
  return total;
}

uint64_t Histogram::count_above(double seconds) const {
  uint64_t above = 0;
  for (const auto& [bucket, count] : counts_) {
    if (seconds_of(bucket) > seconds) above += count;
  }
  return above;
}

double Histogram::typical_wait() const {
  double left = total() / 2;
  for (const auto& [bucket, count] : counts_) {
    left -= seconds_of(bucket) * static_cast<double>(count);
    if (left <= 0) return seconds_of(bucket);
  }
  return 0;
}

double Histogram::percentile(double share) const {
  const auto wanted = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count())));
  uint64_t seen = 0;
  for (const auto& [bucket, count] : counts_) {
    seen += count;
    if (seen >= wanted) return to_seconds(Duration(std::min(middle_of(bucket), max_)));
  }
  return 0;
}

void LiveHistogram::add(Duration latency) {
  const auto value = static_cast<uint64_t>(std::max<int64_t>(latency.count(), 0));
  counts_[bucket_of(value)].fetch_add(1, std::memory_order_relaxed);
  raise_to(max_, value);
}

Histogram LiveHistogram::take() {
  Histogram result;
  result.max_ = max_.exchange(0);
  // No bucket above that of the maximum has been used.
  const uint32_t last = bucket_of(result.max_);
  for (uint32_t bucket = 0; bucket <= last; ++bucket) {
    if (counts_[bucket] != 0) result.counts_[bucket] = counts_[bucket].exchange(0);
  }
  return result;
}

}  // namespace feedbench

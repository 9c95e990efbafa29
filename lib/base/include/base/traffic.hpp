#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/histogram.hpp"

namespace feedbench {

/// What storage delivered over some period.
struct Traffic {
  uint64_t bytes = 0;
  Histogram opens;
  Histogram reads;
  /// Bytes that arrived in each second of the period; the last second is a part of one.
  std::vector<uint64_t> bytes_by_second;

  /// How long the first read took. It met the storage before the period's own load did.
  double first_read_seconds = 0;

  /// Adds another rank's traffic of the same period.
  void merge(const Traffic& other) {
    bytes += other.bytes;
    if (first_read_seconds == 0 ||
        (other.first_read_seconds > 0 && other.first_read_seconds < first_read_seconds))
      first_read_seconds = other.first_read_seconds;
    opens.merge(other.opens);
    reads.merge(other.reads);
    bytes_by_second.resize(std::max(bytes_by_second.size(), other.bytes_by_second.size()));
    for (size_t i = 0; i < other.bytes_by_second.size(); ++i) bytes_by_second[i] += other.bytes_by_second[i];
  }
  void serialize(auto& archive) { archive(bytes, opens, reads, bytes_by_second, first_read_seconds); }
};

/// What was asked of an object store.
struct Requests {
  uint64_t made = 0;
  uint64_t retries = 0;
  uint64_t errors = 0;
  Histogram first_byte;  ///< Of reads.

  void merge(const Requests& other) {
    made += other.made;
    retries += other.retries;
    errors += other.errors;
    first_byte.merge(other.first_byte);
  }

  void serialize(auto& archive) { archive(made, retries, errors, first_byte); }
};

}  // namespace feedbench

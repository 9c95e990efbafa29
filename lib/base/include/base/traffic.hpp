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

  /// Adds another rank's traffic of the same period.
  void merge(const Traffic& other) {
    bytes += other.bytes;
    opens.merge(other.opens);
    reads.merge(other.reads);
    bytes_by_second.resize(std::max(bytes_by_second.size(), other.bytes_by_second.size()));
    for (size_t i = 0; i < other.bytes_by_second.size(); ++i) bytes_by_second[i] += other.bytes_by_second[i];
  }
  void serialize(auto& archive) { archive(bytes, opens, reads, bytes_by_second); }
};

}  // namespace feedbench

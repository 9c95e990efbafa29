#include "stats/io_stats.hpp"

#include <algorithm>

namespace feedbench {

std::string_view name_of(Operation operation) {
  constexpr std::array<std::string_view, kOperations.size()> kNames{"open", "read", "write", "sync",
                                                                    "delete"};
  return kNames[static_cast<size_t>(operation)];
}

void OperationStats::merge(const OperationStats& other) {
  latency.merge(other.latency);
  bytes += other.bytes;
  bytes_by_second.resize(std::max(bytes_by_second.size(), other.bytes_by_second.size()));
  for (size_t i = 0; i < other.bytes_by_second.size(); ++i) bytes_by_second[i] += other.bytes_by_second[i];
  const bool other_was_quicker = other.first_seconds > 0 && other.first_seconds < first_seconds;
  if (first_seconds == 0 || other_was_quicker) first_seconds = other.first_seconds;
}

void IoStats::merge(const IoStats& other) {
  for (const Operation operation : kOperations) (*this)[operation].merge(other[operation]);
}

}  // namespace feedbench

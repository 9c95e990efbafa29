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
}

void IoStats::merge(const IoStats& other) {
  for (const Operation operation : kOperations) (*this)[operation].merge(other[operation]);
  load.merge(other.load);
}

}  // namespace feedbench

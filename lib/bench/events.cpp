#include "bench/events.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {

std::string LogRecord::line() const {
  std::string_view label;
  if (level == LogLevel::kWarning) label = "warning: ";
  if (level == LogLevel::kError) label = "error: ";
  return fmt::format("[rank {} on {}] {}{}", rank, host, label, text);
}

const HostRanks& Joined::host_of(int rank) const {
  for (const HostRanks& host : hosts) {
    if (std::ranges::binary_search(host.ranks, rank)) return host;
  }
  throw failure(fmt::format("rank {} is on no known host", rank));
}

}  // namespace feedbench

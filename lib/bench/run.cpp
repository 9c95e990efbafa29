#include "bench/run.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace feedbench {

const HostRanks& Joined::host_of(int rank) const {
  for (const HostRanks& host : hosts) {
    if (std::ranges::binary_search(host.ranks, rank)) return host;
  }
  throw failure(fmt::format("rank {} is on no known host", rank));
}

Phases Run::named(std::string_view name) const { return named_any({std::string(name)}); }

Phases Run::named_any(const Strings& names) const {
  Phases found;
  for (const Phase& phase : phases) {
    if (has(names, phase.name)) found.push_back(&phase);
  }
  return found;
}

}  // namespace feedbench

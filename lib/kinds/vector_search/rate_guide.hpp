#pragma once

#include "bench/kind.hpp"

namespace feedbench::vector_search {

/// `Kind::search_guide` for a search. find-max raises the rate of queries until their p99 misses the target.
std::unique_ptr<SearchGuide> make_rate_guide(const Job& job, const Registry& registry);

}  // namespace feedbench::vector_search

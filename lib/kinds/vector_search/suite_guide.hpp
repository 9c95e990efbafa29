#pragma once

#include "bench/kind.hpp"

namespace feedbench::vector_search {

/// `Kind::suite_guide` for a search, whose index gets more or fewer points.
std::unique_ptr<SuiteGuide> make_suite_guide(const Job& job, const Registry& registry,
                                             const SuiteClients& clients);

}  // namespace feedbench::vector_search

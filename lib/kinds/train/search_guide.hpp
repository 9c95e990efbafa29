#pragma once

#include "bench/registry.hpp"

namespace feedbench {

/// Probes with one cold epoch, whose first quarter AU leaves out. Throws a usage error without a compute
/// time.
std::unique_ptr<SearchGuide> training_search_guide(const Job& job, const Registry& registry);

}  // namespace feedbench

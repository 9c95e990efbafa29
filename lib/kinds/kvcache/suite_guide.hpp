#pragma once

#include "bench/kind.hpp"

namespace feedbench::kvcache {

/// `Kind::suite_guide` for the cache of blocks, with generated conversations.
std::unique_ptr<SuiteGuide> make_suite_guide(const Job& job, const Registry& registry,
                                             const SuiteClients& clients);

}  // namespace feedbench::kvcache

#pragma once

#include "bench/kind.hpp"

namespace feedbench {

/// `Kind::suite_guide` for checkpoints. Each run saves one and loads it.
std::unique_ptr<SuiteGuide> checkpoint_suite_guide(const Job& job, const Registry& registry,
                                                   const SuiteClients& clients);

}  // namespace feedbench

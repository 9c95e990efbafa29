#pragma once

#include "bench/kind.hpp"

namespace feedbench {

/// `Kind::suite_guide` for training, which in a suite only reads.
std::unique_ptr<SuiteGuide> training_suite_guide(const Job& job, const Registry& registry,
                                                 const SuiteClients& clients);

}  // namespace feedbench

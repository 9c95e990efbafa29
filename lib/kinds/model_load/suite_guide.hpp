#pragma once

#include "bench/kind.hpp"

namespace feedbench::model_load {

/// `Kind::suite_guide` for a generated model. Each run loads it into a replica on each host.
std::unique_ptr<SuiteGuide> make_suite_guide(const Job& job, const Registry& registry,
                                             const SuiteClients& clients);

}  // namespace feedbench::model_load

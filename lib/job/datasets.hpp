#pragma once

// The jobs that work on a dataset without training. Every rank calls them.
#pragma once

#include "job/execute.hpp"

namespace feedbench {

/// For a job of checks only, stops after the checks.
void generate_dataset(const Job& job, const Workload& workload, Storage& storage, const Rank& rank);

/// Fails when any file is bad, after naming each.
void verify_dataset(const Workload& workload, Storage& storage, const Rank& rank);

}  // namespace feedbench

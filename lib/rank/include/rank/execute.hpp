#pragma once

#include "bench/context.hpp"
#include "bench/registry.hpp"

namespace feedbench {

/// Makes a request ready to travel to the ranks: resolves it, adds what this user's environment says to the
/// settings of its back ends, and finds its division. Throws a usage error when it cannot run at that scale.
Job prepare_job(const Registry& registry, const JobRequest& request, const Scale& scale);

/// Collective. Checks the hosts and the rules, and then has the job's benchmark check and run. Every
/// foreseeable failure is an AgreedError. The caller posts `Ended`.
void execute(const Registry& registry, const Job& job, const Rank& rank);

}  // namespace feedbench

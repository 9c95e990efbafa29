#pragma once

// From a typed command to its ranks.

#include "campaign/campaign.hpp"
#include "options.hpp"
#include "rank/main.hpp"

namespace feedbench {

/// With no count given: what Slurm was asked for, or else one rank for each slot of each host.
uint64_t count_ranks(const LaunchOptions& options, const Hosts& hosts);

/// The timeouts that the flags give, or else the keys. From now on the command itself is held to them too.
Timeouts apply_timeouts(const LaunchOptions& options, const Settings& settings, uint64_t ranks);

/// Launches on these hosts. The registry must outlive the result.
Launch launch_on(const Registry& registry, const LaunchOptions& options, const Hosts& hosts);

/// Makes the job for a number of ranks. Under a user's launcher it is called on rank 0 alone.
using Submit = std::function<Submission(uint64_t ranks)>;

/// Runs a job as one rank of a user's launcher, or launches it, or only shows it. Returns the exit status.
int start(const Registry& registry, const LaunchOptions& options, bool json, const Submit& submit);

using Program = int (*)(const Registry& registry, const Strings& words);

/// All of `main`: answers the calls that feedbench makes to itself, runs `program` otherwise, and prints any
/// error.
int run_program(int argc, char** argv, Tables tables, Program program);

}  // namespace feedbench

#pragma once

// From a typed command to its ranks.

#include "campaign/campaign.hpp"
#include "launch/launch.hpp"
#include "options.hpp"
#include "rank/main.hpp"

namespace feedbench {

/// The number of ranks to start: what -n says, or else the tasks that Slurm was asked for, or else one for
/// each slot of each host. Throws a usage error when that is above the limit.
uint64_t count_ranks(const LaunchOptions& options, const Hosts& hosts);

/// Returns the timeouts that the flags give, or else the workload's keys. From now on the command's own
/// watchdog uses that stall timeout too.
Timeouts apply_timeouts(const LaunchOptions& options, const Settings& settings, uint64_t ranks);

/// Checks a job, and places its ranks on these hosts. Unless this is a dry run, it also signs in to the
/// storage and opens the file of --live-json. Throws a usage error for a job that cannot be right.
PlacedJob place_job(const Registry& registry, const LaunchOptions& options, const Hosts& hosts,
                    const JobRequest& request);

/// The lines of --dry-run for one job, without its command.
std::string describe_plan(const Registry& registry, const Job& job, const Scale& scale);

/// A function that launches a job on these hosts, waits for its end, and runs --after-run. The registry must
/// outlive it.
Launch launch_on(const Registry& registry, const LaunchOptions& options, const Hosts& hosts);

/// Makes a command's job, given the number of ranks, and throws a usage error when it cannot. It may be
/// called more than once, and under a user's own launcher on every rank, so it must change nothing.
using Submit = std::function<Submission(uint64_t ranks)>;

/// Runs the job of a command, and returns the exit status. It launches the ranks itself, or under a user's
/// own launcher becomes one of them. With --dry-run it only prints the plan. With `json`, standard output
/// gets one JSON document.
int start_job(const Registry& registry, const LaunchOptions& options, bool json, const Submit& submit);

}  // namespace feedbench

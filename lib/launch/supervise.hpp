#pragma once

#include "launch/launch.hpp"

namespace feedbench {

/// Starts the launcher of each job, hands the job to its rank 0, and passes the ranks' events to its writer.
/// However the jobs end, each writer gets exactly one `Ended`. Then it ends the launchers and their
/// processes, and after a failure removes the leftovers. `launchers` has the command for each of the `jobs`.
///
/// Several jobs must all wait for the order to start. Each is launched once the one before it is ready, and
/// then all get that order. If one fails, the others are stopped, and its index is returned. Throws, with no
/// `Ended`, if a launcher cannot be started.
std::optional<size_t> supervise(const Registry& registry, const std::vector<Command>& launchers,
                                const std::vector<JobLaunch>& jobs);

}  // namespace feedbench

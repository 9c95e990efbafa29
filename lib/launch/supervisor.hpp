#pragma once

#include "os/process.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// Runs the launcher, hands the job to rank 0, and passes the ranks' events to the writer. Whatever
/// happens, it posts one `Ended` with the best account of it, and returns only once the launcher and its
/// processes are gone.
void supervise(const Command& launcher, const Job& job, ResultWriter& writer, double start_timeout);

}  // namespace feedbench

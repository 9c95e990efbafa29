#pragma once

#include "os/process.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// Runs the launcher, hands the job to rank 0, and passes the ranks' events to the writer. Whatever
/// happens, it posts one `Ended` with the best account of it, and returns only once the launcher and its
/// processes are gone. `is_local` says that all ranks run on this machine.
void supervise(const Registry& registry, const Command& launcher, const Job& job, bool is_local,
               ResultWriter& writer);

}  // namespace feedbench

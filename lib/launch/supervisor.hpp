#pragma once

#include "launch/hosts.hpp"
#include "os/process.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// Starts the launcher, hands the job to rank 0, and passes the ranks' events to the writer. However the job
/// ends, the writer gets exactly one `Ended`. Then it ends the launcher and its processes, and after a
/// failure removes the job's leftovers. `hosts` have the ranks as they are planned. Throws, with no
/// `Ended`, if the launcher cannot be started.
void supervise(const Registry& registry, const Command& launcher, const Job& job, const Hosts& hosts,
               ResultWriter& writer);

}  // namespace feedbench

#pragma once

// The typed command's side of a job.

#include "launch/launcher.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// The hosts that a command names, or else Slurm's, or else this machine; one entry each.
Hosts find_hosts(const Strings& names, const std::string& hostfile);
/// The launcher of the MPI that feedbench was built with, unless `program` names another.
Launcher find_launcher(const std::string& program, const Strings& extra);
/// The command that starts the ranks of `launch_job`.
Command rank_command(const Launcher& launcher, const Hosts& hosts);

/// Starts the ranks of a prepared job, and writes what they report. No process that it started is left.
Outcome launch_job(const Registry& registry, const Job& job, const Settings& settings,
                   const WriterOptions& results, const Hosts& hosts, Launcher launcher);

}  // namespace feedbench

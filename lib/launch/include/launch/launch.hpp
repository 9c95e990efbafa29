#pragma once

// The typed command's side of a job. The typed command is the feedbench process that the user has started. It
// is not a rank, and its machine need not be a client.
//
//     typed command --- stdin: the job ---> launcher (mpiexec) ---> `feedbench rank`, once for each rank
//                   <-- stdout: results and progress -------------- rank 0
//                   <-- stderr: failures, logs, signs of life, leftovers -- any rank
//
// 1. It asks each remote host over ssh whether it can run ranks (launch/host_query.hpp).
// 2. It starts the launcher (launch/launcher.hpp), and writes the job to its standard input. Rank 0 reads the
//    job and broadcasts it (rank/handover.hpp), and all ranks run it (rank/main.hpp).
// 3. It decodes the events in the launcher's output (rank/event_stream.hpp) and gives them to a
//    `ResultWriter`, which owns the result files, the terminal and the exit status.
// 4. Meanwhile it checks that the ranks meet in time and that each host stays alive (rank/signs_of_life.hpp).
//    It passes a stop signal on as an order, so that the ranks can hand in their steps (rank/orders.hpp).
// 5. It decides how the job has ended, from the ranks' `Ended` events or else from the launcher's own text
//    (launch/launcher_output.hpp), and gives the writer one `Ended`.
// 6. It ends the processes that remain, and after a failure removes temporary files and unfinished uploads
//    (rank/leftovers.hpp).

#include "launch/launcher.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// The hosts of --hosts (`names`) or of --hostfile, or else those of the Slurm allocation, or else this
/// machine. They are merged, and have no ranks yet. Throws a usage error if both flags are given.
Hosts find_hosts(const Strings& names, const std::string& hostfile);
/// The launcher of the MPI that feedbench was built with, or `program` if that is not empty. `program` is run
/// with --version, and it is a usage error if it belongs to the other MPI.
Launcher find_launcher(const std::string& program, const Strings& user_arguments);
/// The command with which `launch_job` starts the ranks that are placed on `hosts`.
Command rank_command(const Launcher& launcher, const Hosts& hosts);

/// Runs a job from `make_checked_job` on the ranks that are placed on `hosts`, and writes its results. Call
/// it on the main thread. It throws for a failure before the launcher has started. Any later failure has been
/// printed, and is in the outcome. When it returns, the processes that it started on this machine have ended
/// or been killed.
Outcome launch_job(const Registry& registry, const Job& job, const Settings& settings,
                   const WriterOptions& results, const Hosts& hosts, const Launcher& launcher);

/// A job from `make_checked_job`, and the hosts on which its ranks are placed.
struct PlacedJob {
  Job job;
  Hosts hosts;
};

/// The same, and where its events go.
struct JobLaunch {
  const Job& job;
  const Hosts& hosts;
  ResultWriter& writer;
  std::optional<Instant> deadline;  ///< As in `WriterOptions`.
};

/// Like `launch_job`, for jobs that wait for the order to start, each under a launcher of its own. They get
/// that order at one moment, once all are ready. If one of several fails, the others are stopped, and its
/// index is returned.
std::optional<size_t> launch_together(const Registry& registry, const std::vector<JobLaunch>& jobs,
                                      const Launcher& launcher);

}  // namespace feedbench

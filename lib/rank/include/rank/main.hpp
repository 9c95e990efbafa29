#pragma once

// A rank's life. It starts its watchdog, joins the other ranks over MPI, gets the job from rank 0, runs it
// with `execute`, reports how it ended, and leaves MPI. There are two ways to become a rank:
//
//                               Under the typed command          Under a user's own mpirun or srun
//     Entry point               `serve_as_rank`                  `run_as_rank`
//     Rank 0 gets the job       on standard input                from its own command line
//     Events go                 through the launcher's output    to a `ResultWriter` in rank 0
//     Leftovers are removed by  the typed command                each rank
//     Hosts are watched by      the typed command                the launcher alone
//
// launch/launch.hpp describes the typed command's side. Both functions here are collective, and a process
// calls one of them once, from its main thread. They do not return after a stall, a stop signal or a failure
// that the other ranks do not know of: the rank then reports it and calls `_exit`.

#include "results/writer.hpp"

namespace feedbench {

/// The hidden command `feedbench rank`, which `launch_job` starts. Call it before any thread is started.
/// Returns the process's exit status, which is 0 for a job that has ended in order, even with an error.
int serve_as_rank(const Registry& registry);

/// What a command line asks for: a job, and where its results go.
struct Submission {
  JobRequest request;
  WriterOptions results;
};

/// Runs a rank under a user's own launcher, and returns the job's exit status, which is the same on all
/// ranks. Only rank 0 calls `submit`, with the number of ranks, and an error from that ends all ranks.
/// `timeouts` hold until the job brings its own. With `json`, rank 0 prints even an early error as a JSON
/// document. The rank's watchdog replaces the `CommandWatch`.
int run_as_rank(const Registry& registry, const std::function<Submission(uint64_t ranks)>& submit,
                const Timeouts& timeouts, bool json);

}  // namespace feedbench

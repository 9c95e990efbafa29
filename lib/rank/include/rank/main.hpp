#pragma once

// The two ways in which a process is a rank. Each returns the process's exit status.

#include "results/writer.hpp"

namespace feedbench {

/// The other end of `launch_job`: a rank that gets its job on standard input and reports on standard output.
int serve_as_rank(const Registry& registry);

/// A job, with where its results go.
struct Submission {
  JobRequest request;
  WriterOptions results;
};

/// A rank under the user's own launcher. Rank 0 alone calls `submit`, and writes the results. `timeouts` hold
/// until the job brings its own. It takes over from the `CommandWatch`.
int run_as_rank(const Registry& registry, const std::function<Submission()>& submit, const Timeouts& timeouts,
                bool json);

}  // namespace feedbench

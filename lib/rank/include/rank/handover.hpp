#pragma once

// What the command and its ranks both need to know about meeting each other.

#include "base/error.hpp"
#include "bench/job.hpp"
#include "os/facts.hpp"

namespace feedbench {

/// This feedbench and its MPI, on one line. It must be the same wherever a job runs.
std::string build_identity();
Error build_mismatch(const std::string& host, const std::string& theirs, const std::string& this_host);

/// A job travels on rank 0's standard input, so nothing of it shows in a process list or meets a remote
/// shell.
std::string encode_job(const Job& job);
Job receive_job(int fd);

/// How long a rank or a host may show no sign of life. A busy client can hold up even a watchdog for a
/// moment.
constexpr double silence_limit(double stall_timeout) { return stall_timeout + 3; }

/// The error for a process that has not run for so many seconds.
Error frozen_for(double seconds);

/// What to try when ranks cannot reach each other.
std::string network_advice(const std::vector<Link>& links, const Timeouts& timeouts);

}  // namespace feedbench

#pragma once

// How a job gets from the typed command to the ranks. The command writes it to the launcher's standard input,
// which the launcher forwards to rank 0, and rank 0 broadcasts it. So no part of a job, such as a credential,
// shows in a process list or passes through a remote shell. Rank 0 reads:
//
//     the name of the host where the command was typed, and a newline
//     the command's `build_identity`, and a newline
//     the size of the serialized `Handover` in bytes, in decimal, and a newline
//     the serialized `Handover`
//
// The three lines are plain text, so that a rank of another version can refuse a job that it would misread.

#include "base/error.hpp"
#include "bench/job.hpp"

namespace feedbench {

/// The versions of this feedbench and of its MPI, on one line. It must be the same wherever a job runs.
std::string build_identity();
/// The error for `other_host`, whose `build_identity` differs from that of this process on `this_host`.
Error build_mismatch(const std::string& other_host, const std::string& other_identity,
                     const std::string& this_host);

/// What the typed command tells rank 0.
struct Handover {
  Job job;
  uint64_t planned_hosts = 1;  ///< On how many hosts it has asked the launcher to put ranks.

  void serialize(auto& archive) { archive(job, planned_hosts); }
};

/// All that the typed command writes to the launcher's standard input. It may hold secrets.
std::string encode_handover(const Handover& handover);
/// Reads what `encode_handover` has made from `fd`, and no byte more. It blocks until all has come. Throws if
/// the input ends before that, or comes from another build.
Handover receive_handover(int fd);

}  // namespace feedbench

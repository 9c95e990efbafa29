#pragma once

// Deciding how a launched job has ended. When one rank fails the launcher ends the others, and they and the
// launcher all report something. The user is to get one error, which names the first cause.

#include "rank/event_stream.hpp"

namespace feedbench {

/// What the typed command has learned about the end of a job.
struct EndEvidence {
  /// Rank 0 has sent an `Ended` without an error.
  bool is_complete = false;
  /// The first error other than a stop signal, whether a rank has sent it or the typed command has found it.
  std::optional<Error> first_failure;
  /// The first report of a rank that a stop signal has reached.
  std::optional<Error> first_stopped_rank;
  /// The rank that Open MPI's state lines show to have died of a signal before any rank was stopped.
  std::optional<int> first_killed_rank;
  std::optional<Error> stop_reason;  ///< Why the typed command has stopped the job, if it has.
  /// Nothing while the launcher is running.
  std::optional<int> launcher_status;
  /// What the launcher and the ranks have written other than events, without secrets.
  std::string launcher_output;
  /// Which rank is which process on which host. It is empty until rank 0 has sent it.
  Joined world;
};

/// The error that best explains the end of the job, or nothing for a job that has succeeded.
std::optional<Error> explain_end(const EndEvidence& evidence);

/// `error` with the host on which its rank runs. It is unchanged if `world` does not have that rank.
Error with_host(Error error, const Joined& world);

}  // namespace feedbench

#pragma once

// A user's program that runs under feedbench, and must behave as if it had been started directly.

#include <csignal>
#include <set>

#include "os/process.hpp"

namespace feedbench {

/// How a program has ended.
struct JobEnd {
  bool by_signal = false;
  int number = 0;  ///< The signal, or else the exit status.
};

/// A child with this process's standard streams, process group and terminal, and with the signal mask and the
/// ignored signals that this process was started with. It outlives this object and this process. Make it
/// while the process has no other thread, and use it on that thread only.
class WrappedJob {
 public:
  /// Starts the program, and blocks the signals that `wait` passes on. Throws an Error with a shell's status,
  /// 126 or 127, if it cannot be run.
  explicit WrappedJob(const Command& command);

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Waits for the program's end. Meanwhile it passes on the signals that are sent to this process alone.
  /// Those for the whole process group, as from Ctrl-C, have reached the program already.
  JobEnd wait();

 private:
  /// Whether the witness has had this signal too.
  bool was_sent_to_group(int signal);

  sigset_t awaited_{};
  pid_t pid_ = 0;
  /// A signal does not say whether it was sent to a process or to its group. So a second child, the witness,
  /// writes each one that it gets to this pipe. It ends with this process.
  Descriptor witness_pipe_;
  std::set<int> witnessed_;  ///< The signals that it has reported, and that `wait` has not yet come to.
};

/// Ends this process as the program has ended, also by its signal, and with no core dump of its own.
[[noreturn]] void end_like(JobEnd end);

}  // namespace feedbench

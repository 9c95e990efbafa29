#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace feedbench {

/// A program to start. No shell sees the words.
struct Command {
  Strings words;  ///< The program, which is looked for in PATH, and then its arguments.
  std::map<std::string, std::string> variables;         ///< Added to this process's environment.
  std::map<std::string, std::string> secret_variables;  ///< Added too, but their values are never shown.
  Strings withheld_variables;  ///< The names of those in this process's environment that it does not get.
};

/// The command as a user would type it in a shell, with its secrets redacted.
std::string command_line(const Command& command);

/// A child process in a session of its own, with pipes for its three standard streams. The child gets SIGTERM
/// when the thread that started it ends. The destructor calls `kill_group`. One thread at a time may use the
/// object.
class Process {
 public:
  /// Starts the child. Throws an Error if it cannot be forked or its program cannot be run. A failure of
  /// `exec` that takes over a second shows as the exit status 127 instead.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Queues bytes for the child's standard input. `pump` closes that once the queue is empty, unless
  /// `keep_input_open` has been called. The child must read it with a buffer of 2 KiB or more.
  void send(std::string_view input) { unsent_ += input; }
  /// Lets `send` be called at any later time.
  void keep_input_open() { keeps_input_open_ = true; }

  /// Waits up to `timeout` for a pipe to be ready, sends queued input, and appends what the child wrote to
  /// `output` and `errors`. Call it until there is a `status`.
  void pump(Duration timeout);
  /// Sends a signal to the child alone, unless it has a `status`.
  void signal(int number) const;
  /// Kills the child's process group and waits up to 2 s for the child, unless it has a `status`. Afterwards
  /// the status is that of SIGKILL.
  void kill_group();

  /// The child's process id, which is also the id of its session and its process group.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// The name of an environment variable that only this child and its descendants have.
  [[nodiscard]] const std::string& mark() const { return mark_; }

  /// The exit status as a shell gives it, which is 128 + N after signal N. Nothing until `pump` has seen the
  /// child end and has collected its output, or `kill_group` has run.
  [[nodiscard]] std::optional<int> status() const { return status_; }

  std::string output;  ///< The child's standard output so far. The caller may remove what it has handled.
  std::string errors;  ///< The child's standard error so far. The caller may remove what it has handled.

 private:
  /// Waits up to `timeout`, and then reads or writes once on each pipe that is ready. False if none was.
  bool transfer(Duration timeout);
  /// Writes as much of the queued input as the pipe takes. `poll_events` are those of the input pipe.
  void write_input(short poll_events);

  std::string mark_;
  pid_t pid_;
  Descriptor input_pipe_;
  Descriptor output_pipe_;
  Descriptor error_pipe_;
  std::string unsent_;
  bool keeps_input_open_ = false;
  std::optional<int> status_;
};

/// What a command that `run_command` has run left behind.
struct Completed {
  std::optional<int> status;  ///< As `Process::status`. Nothing when the time ran out.
  std::string output;         ///< Standard output.
  std::string errors;         ///< Standard error.
};
/// Runs a command with empty input until it ends. After `timeout`, if there is one, its process group is
/// killed. Throws an Error if it cannot be started.
Completed run_command(const Command& command, std::optional<Duration> timeout);

/// The signals that ask a job to stop: SIGINT, SIGTERM and, unless it is ignored as under nohup, SIGHUP.
std::vector<int> stop_signals();
/// The error for a job that a stop signal has ended. Its code is `kStopped`, and its status 128 + `signal`.
Error stopped_by(int signal);

/// Opens /dev/null read-only in place of each standard stream that is closed. Otherwise the next file to be
/// opened would take that number, and get what is printed. Call it before any file is opened or thread
/// started.
void occupy_standard_streams();

/// The absolute path of this program. Throws `std::filesystem::filesystem_error` where /proc is not mounted.
std::string own_program();
/// A signal as messages name it: "SIGSEGV (signal 11)".
std::string signal_name(int number);

}  // namespace feedbench

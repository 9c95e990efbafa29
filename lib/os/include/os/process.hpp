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
  Strings words;
  std::map<std::string, std::string> variables;         ///< Added to this process's environment.
  std::map<std::string, std::string> secret_variables;  ///< The same, and never shown.
};

/// As one would type it in a shell, without any secret.
std::string command_line(const Command& command);

/// A child in a session of its own, with pipes for its three streams. It gets SIGTERM when the thread that
/// started it ends, and its process group is killed if it is still running when this object goes.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Queues all that the child will get on standard input.
  void send(std::string input) { unsent_ = std::move(input); }
  /// Waits up to `timeout` for something to happen, and adds what the child wrote to `output` and `errors`.
  void pump(Duration timeout);
  void signal(int number) const;
  /// Kills the child's process group, if the child is still running.
  void kill_group();

  /// It is also the id of the child's session.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// The name of a variable that only this child and its descendants have.
  [[nodiscard]] const std::string& mark() const { return mark_; }

  /// The exit status as a shell gives it, once the child has ended and all that it wrote has been pumped.
  [[nodiscard]] std::optional<int> status() const { return status_; }

  std::string output;
  std::string errors;

 private:
  bool transfer(Duration timeout);

  std::string mark_;
  pid_t pid_;
  Descriptor input_pipe_;
  Descriptor output_pipe_;
  Descriptor error_pipe_;
  std::string unsent_;
  std::optional<int> status_;
};

struct Completed {
  std::optional<int> status;  ///< Nothing when the time ran out.
  std::string output;
  std::string errors;
};
Completed run_command(const Command& command, std::optional<Duration> timeout);

/// The signals that ask a job to stop. SIGHUP is not among them under nohup.
std::vector<int> stop_signals();
/// The error, with its exit status, for a job that one of them has stopped.
Error stopped_by(int signal);

/// Gives any of the three standard streams that is closed a stand-in, which reads as empty and cannot be
/// written. A file that took its place would get what is printed.
void occupy_standard_streams();

/// The path of this program.
std::string own_program();
/// "SIGSEGV (signal 11)".
std::string signal_name(int number);

}  // namespace feedbench

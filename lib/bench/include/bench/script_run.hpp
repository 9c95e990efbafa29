#pragma once

// How a user's shell command is run, as a hook script on the ranks' hosts or after a run.

#include "base/redactor.hpp"
#include "os/process.hpp"

namespace feedbench {

/// A shell command of the user's, running on this host in a process group of its own. The group is killed if
/// this object or this process goes before the command has ended. For one thread, which must outlive it.
class ScriptRun {
 public:
  struct Options {
    std::string script;
    std::string folder;                            ///< In which it runs.
    std::map<std::string, std::string> variables;  ///< Added to its environment.
    size_t most_output = 0;                        ///< How many bytes from the end of its output are kept.
    Redactor redactor;                             ///< The secrets in the script are added to a copy.
  };

  /// Starts the command. Throws an Error if the shell cannot be started.
  explicit ScriptRun(Options options);

  /// Waits until the command has ended or the deadline has passed. Returns its exit status, if it has ended.
  std::optional<int> wait_until(Instant deadline);
  /// Kills the command, and all that it has started and this process has adopted.
  void terminate();

  /// The end of what it has written on both streams, without secrets.
  [[nodiscard]] std::string output() const;
  /// Whether it has written more than that.
  [[nodiscard]] bool is_output_cut() const { return is_output_cut_; }
  /// "`SCRIPT` exited with status 3", without secrets.
  [[nodiscard]] std::string describe_exit() const;

 private:
  void collect_output();

  Options options_;
  Process shell_;
  bool is_output_cut_ = false;
};

/// How often to say that a script is still running. Nothing tells a slow script from a stuck one, so the
/// stall timeout only brings such a note.
Duration script_note_interval(double stall_timeout);

}  // namespace feedbench

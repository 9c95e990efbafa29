#include "bench/script_run.hpp"

#include <fmt/format.h>

#include "os/descendants.hpp"

namespace feedbench {
namespace {

/// The shell around the script. It gets SIGTERM when this process dies, however it dies, and then kills its
/// process group. The script travels in the environment and not as an argument, since it may hold a secret.
/// Its two streams become one, so that their lines keep their order.
constexpr const char* kOuterShell =
    R"(trap 'kill -KILL 0' TERM; exec 2>&1; cd "$FEEDBENCH_HOOK_FOLDER" || exit; )"
    R"(/bin/sh -c 'eval "$FEEDBENCH_HOOK"' & wait $!)";

/// The longest single wait for the script's output.
constexpr std::chrono::milliseconds kScriptPollInterval(50);
/// How often a job without a stall timeout says that the script is still running.
constexpr std::chrono::hours kNoteIntervalWithoutTimeout(24);

Command shell_command(const ScriptRun::Options& options) {
  Command command{.words = {"/bin/sh", "-c", kOuterShell}, .variables = options.variables};
  command.variables["FEEDBENCH_HOOK"] = options.script;
  command.variables["FEEDBENCH_HOOK_FOLDER"] = options.folder;
  return command;
}

}  // namespace

ScriptRun::ScriptRun(Options options) : options_(std::move(options)), shell_(shell_command(options_)) {
  options_.redactor.add_from(options_.script);
}

std::optional<int> ScriptRun::wait_until(Instant deadline) {
  while (!shell_.status() && Clock::now() < deadline) collect_output();
  return shell_.status();
}

void ScriptRun::terminate() {
  shell_.kill_group();
  kill_orphans_of(shell_);
}

void ScriptRun::collect_output() {
  shell_.pump(kScriptPollInterval);
  std::string& output = shell_.output;
  if (output.size() <= options_.most_output) return;
  // The cut falls between words, since half of a secret would not be recognised and redacted.
  constexpr size_t kLongestWord = 4 * kKiB;
  const size_t least_cut = output.size() - options_.most_output;
  output.erase(0, std::min(output.find_first_of(" \n,", least_cut), least_cut + kLongestWord));
  is_output_cut_ = true;
}

std::string ScriptRun::output() const { return redacted(options_.redactor(shell_.output)); }

std::string ScriptRun::describe_exit() const {
  return fmt::format("`{}` exited with status {}", options_.redactor(redacted(options_.script)),
                     shell_.status().value_or(-1));
}

Duration script_note_interval(double stall_timeout) {
  return stall_timeout > 0 ? from_seconds(stall_timeout) : kNoteIntervalWithoutTimeout;
}

}  // namespace feedbench

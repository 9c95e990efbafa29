#include "results/after_run.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/ownership.hpp"
#include "bench/script_run.hpp"
#include "os/command_watch.hpp"

namespace feedbench {
namespace {

constexpr size_t kMostAfterRunOutput = kMiB;
constexpr std::chrono::milliseconds kStopSignalPollInterval(50);

/// A result that a mix still holds has no exit status yet, so this goes by the error.
Status status_of_outcome(const Outcome& outcome) {
  return outcome.error ? status_of(outcome.error->status) : Status::kComplete;
}

std::map<std::string, std::string> after_run_variables(const Outcome& outcome) {
  // Whole seconds are what a shell can compute with, and these two enclose the run.
  return {{"FEEDBENCH_RUN_FOLDER", absolute_path(outcome.folder)},
          {"FEEDBENCH_RUN_STATUS", std::string(name_of(status_of_outcome(outcome)))},
          {"FEEDBENCH_RUN_START", zoned_timestamp(outcome.start)},
          {"FEEDBENCH_RUN_END", zoned_timestamp(outcome.end)},
          {"FEEDBENCH_RUN_START_UNIX", fmt::format("{:.0f}", std::floor(outcome.start))},
          {"FEEDBENCH_RUN_END_UNIX", fmt::format("{:.0f}", std::ceil(outcome.end))}};
}

/// Returns the script's exit status, or nothing if a stop signal has come first.
std::optional<int> wait_for_script(ScriptRun& run, const DeferredStop& stop, Duration note_interval,
                                   const Logger& log) {
  const Instant began = Clock::now();
  Instant next_note = began + note_interval;
  while (!stop.is_asked()) {
    const std::optional<int> status = run.wait_until(Clock::now() + kStopSignalPollInterval);
    if (status) return status;
    if (Clock::now() < next_note) continue;
    next_note = Clock::now() + note_interval;
    log.write(LogLevel::kInfo, "note: the --after-run command is still running after {}; Ctrl-C ends it",
              format_duration(to_seconds(Clock::now() - began)));
  }
  return std::nullopt;
}

/// The script's output, with a line of feedbench's wherever that is not the whole story.
std::string after_run_log(const ScriptRun& run, std::optional<int> status) {
  std::string text = run.output();
  if (run.is_output_cut()) text.insert(0, "feedbench: only the last MiB of the output is kept\n");
  if (status == 0) return text;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text + fmt::format("feedbench: {}\n", status ? run.describe_exit() : "the command was stopped");
}

}  // namespace

bool run_after_job(const std::string& script, const Job& job, const Outcome& outcome) {
  const bool was_stopped = status_of_outcome(outcome) == Status::kInterrupted;
  if (script.empty() || outcome.folder.empty() || was_stopped) return true;
  const DeferredStop stop;
  if (stop.is_asked()) return false;

  const Logger log = terminal_logger(job.options.verbosity);
  const std::string path = join_path(outcome.folder, kAfterRunLog);
  try {
    ScriptRun run({.script = script,
                   .folder = job.options.base_folder,
                   .variables = after_run_variables(outcome),
                   .most_output = kMostAfterRunOutput,
                   .redactor = job.redactor()});
    const std::optional<int> status =
        wait_for_script(run, stop, script_note_interval(job.options.timeouts.stall), log);
    if (!status) run.terminate();
    if (status.value_or(0) != 0) {
      log.write_verbatim(LogLevel::kWarning,
                         printable(fmt::format("warning: --after-run {}; see {}. The run's result stands",
                                               run.describe_exit(), path)));
    }
    // An earlier run's has been moved aside, so a file of this name is the script's own.
    keep_earlier(path);
    publish_file(path, after_run_log(run, status));
  } catch (const Error& error) {
    log.write_verbatim(LogLevel::kWarning, printable("warning: --after-run: " + error.cause));
  }
  return !stop.is_asked();
}

}  // namespace feedbench

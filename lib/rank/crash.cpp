#include "rank/crash.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/version.hpp"
#include "os/facts.hpp"
#include "os/process.hpp"
#include "stack_trace.hpp"

namespace feedbench {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
/// After this time SIGALRM ends a process that is still making its stack trace.
constexpr unsigned kStackTraceSeconds = 5;

/// What the signal handler needs. It is global, since a handler can be given data in no other way.
struct CrashState {
  int rank = 0;
  std::array<std::string, NSIG> messages;  ///< By signal number.
  std::atomic<bool> is_crashing{false};
} crash_state;

/// Safe in a signal handler. A failure is ignored, since there is nowhere left to report it.
void write_to_standard_error(const std::string& text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

/// The calling thread's stack, one line for each frame.
std::string stack_trace(int rank) {
  std::string lines;
  size_t depth = 0;
  for (const StackFrame& frame : stack_frames()) {
    lines +=
        fmt::format("{} #{} {:.120} at {}\n", stack_trace_prefix(rank), depth, frame.function, frame.place);
    ++depth;
  }
  return lines;
}

void on_fatal_signal(int signal) {
  // Only the first thread to crash reports. Any other waits here until that one has ended the process.
  const bool is_first_thread = !crash_state.is_crashing.exchange(true);
  if (!is_first_thread) {
    while (true) pause();
  }
  write_to_standard_error(crash_state.messages[signal]);
  // Making the trace allocates memory, which can deadlock when the heap is corrupt.
  alarm(kStackTraceSeconds);
  write_to_standard_error(stack_trace(crash_state.rank));
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

std::string stack_trace_prefix(int rank) { return fmt::format("  [rank {}]", rank); }

void report_crashes(int rank, const std::function<std::string(const Error&)>& render) {
  crash_state.rank = rank;
  for (const int signal : kFatalSignals) {
    Error error =
        failure("crashed with " + signal_name(signal),
                fmt::format("report it as a fault in feedbench {}, with the stack trace", version()));
    error.rank = rank;
    error.host = hostname();
    crash_state.messages[signal] = render(error);
    std::signal(signal, on_fatal_signal);
  }
}

}  // namespace feedbench

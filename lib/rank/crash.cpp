#include "rank/crash.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/version.hpp"
#include "os/facts.hpp"
#include "os/process.hpp"

#define BACKWARD_HAS_DW 1
#include <backward.hpp>

namespace feedbench {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

// A signal handler can be given its data in no other way.
struct Prepared {
  int rank = 0;
  std::array<std::string, NSIG> messages;
  std::atomic<bool> crashing{false};
} prepared;

void put(const std::string& text) { static_cast<void>(write(STDERR_FILENO, text.data(), text.size()) > 0); }

void on_crash(int number) {
  while (prepared.crashing.exchange(true)) pause();
  put(prepared.messages[number]);
  // Tracing allocates, which can deadlock in a broken heap.
  alarm(5);
  backward::StackTrace trace;
  trace.load_here(32);
  backward::TraceResolver resolver;
  resolver.load_stacktrace(trace);
  std::string lines;
  for (size_t i = 0; i < trace.size(); ++i) {
    const backward::ResolvedTrace frame = resolver.resolve(trace[i]);
    lines +=
        fmt::format("{}{}] #{} {:.120} at {}\n", kTraceMark, prepared.rank, i,
                    frame.object_function.empty() ? "?" : frame.object_function,
                    frame.source.line > 0 ? fmt::format("{}:{}", frame.source.filename, frame.source.line)
                                          : frame.object_filename);
  }
  put(lines);
  std::signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

void report_crashes(int rank, const std::function<std::string(const Error&)>& render) {
  prepared.rank = rank;
  for (const int number : kFatalSignals) {
    Error error =
        failure("crashed with " + signal_name(number),
                fmt::format("report it as a fault in feedbench {}, with the stack trace", version()));
    error.rank = rank;
    error.host = hostname();
    prepared.messages[number] = render(error);
    std::signal(number, on_crash);
  }
}

}  // namespace feedbench

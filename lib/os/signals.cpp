// Which signals stop a job, and how messages name signals.

#include <fmt/format.h>

#include <csignal>
#include <map>

#include "os/process.hpp"

namespace feedbench {

std::vector<int> stop_signals() {
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler == SIG_IGN) return {SIGINT, SIGTERM};
  return {SIGINT, SIGTERM, SIGHUP};
}

Error stopped_by(int signal) {
  Error error = failure(ErrorCode::kStopped, "stopped by " + signal_name(signal));
  error.status = kExitSignal + signal;
  return error;
}

std::string signal_name(int number) {
  // The signals that end a process. glibc has sigabbrev_np only from 2.32 on, and RHEL 8 has 2.28.
  static const std::map<int, std::string_view> kNames{
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},       {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"},     {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"},     {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
      {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"},     {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}, {SIGVTALRM, "SIGVTALRM"}, {SIGPROF, "SIGPROF"}, {SIGIO, "SIGIO"},
      {SIGPWR, "SIGPWR"},   {SIGSYS, "SIGSYS"}};
  if (!kNames.contains(number)) return fmt::format("signal {}", number);
  return fmt::format("{} (signal {})", kNames.at(number), number);
}

}  // namespace feedbench

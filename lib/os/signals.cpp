// Which signals stop a job, and how messages name signals.

#include <fmt/format.h>

#include <csignal>
#include <cstring>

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
  const char* name = sigabbrev_np(number);
  return name == nullptr ? fmt::format("signal {}", number) : fmt::format("SIG{} (signal {})", name, number);
}

}  // namespace feedbench

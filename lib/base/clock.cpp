#include "base/clock.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <cerrno>
#include <ctime>

#include "base/files.hpp"
#include "base/text.hpp"

namespace feedbench {

double thread_cpu_wait() {
  const Strings fields = split(read_file("/proc/thread-self/schedstat").value_or(""));
  return fields.size() < 2 ? 0 : static_cast<double>(parse_digits(fields[1]).value_or(0)) * 1e-9;
}

void sleep_until(Instant deadline) {
  if (deadline <= Clock::now()) return;
  const auto nanoseconds = deadline.time_since_epoch().count();
  const timespec when{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, nullptr) == EINTR) {
  }
}

void minimize_timer_slack() { prctl(PR_SET_TIMERSLACK, 1UL); }

double unix_time(Instant instant) {
  return to_seconds(std::chrono::system_clock::now().time_since_epoch() + (instant - Clock::now()));
}

std::string timestamp(double unix_seconds) {
  const auto whole = static_cast<std::time_t>(unix_seconds);
  std::tm t{};
  localtime_r(&whole, &t);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}", t.tm_year + 1900, t.tm_mon + 1, t.tm_mday,
                     t.tm_hour, t.tm_min, t.tm_sec,
                     static_cast<int>((unix_seconds - static_cast<double>(whole)) * 1e6));
}

}  // namespace feedbench

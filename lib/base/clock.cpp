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

Duration thread_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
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

std::string zoned_timestamp(double unix_seconds) {
  const auto whole = static_cast<std::time_t>(unix_seconds);
  std::tm local{};
  localtime_r(&whole, &local);
  const long minutes = std::abs(local.tm_gmtoff) / 60;
  return fmt::format("{}{}{:02}:{:02}", timestamp(unix_seconds), local.tm_gmtoff < 0 ? '-' : '+',
                     minutes / 60, minutes % 60);
}

std::optional<double> parse_timestamp(const std::string& text) {
  std::tm fields{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  double fraction = 0;
  if (*rest == '.') {
    char* after = nullptr;
    fraction = std::strtod(rest, &after);
    rest = after;
  }
  if (*rest != '\0') rest = strptime(rest, "%z", &fields);
  if (rest == nullptr || *rest != '\0' || fraction >= 1) return std::nullopt;
  // timegm resets the offset.
  const long offset = fields.tm_gmtoff;
  return static_cast<double>(timegm(&fields) - offset) + fraction;
}

}  // namespace feedbench

#include "os/stalls.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <filesystem>
#include <set>

#include "os/process.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

/// A gap between two checks that is longer than this means that the whole process was suspended.
constexpr Duration kLongestGapWhileAwake = 8 * WatchThread::kTick;
/// By how much the host's unwritten data must fall for a sync to have made progress.
constexpr uint64_t kLeastSyncProgressBytes = kMiB;

/// Blocks the stop signals in this thread, and returns a descriptor from which they can be read.
Descriptor take_stop_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : stop_signals()) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return Descriptor(signalfd(-1, &set, SFD_CLOEXEC));
}

/// Whether a system call waits for time to pass or for another thread or process, and not for a file.
bool is_idle(uint64_t number) {
  static const std::set<uint64_t> idle{
      SYS_futex,    SYS_nanosleep,   SYS_clock_nanosleep, SYS_ppoll,
      SYS_pselect6, SYS_epoll_pwait, SYS_sched_yield,     SYS_restart_syscall,
#ifdef SYS_poll
      SYS_poll,     SYS_select,      SYS_epoll_wait,
#endif
  };
  return idle.contains(number);
}

bool is_sync(uint64_t number) { return number == SYS_fsync || number == SYS_fdatasync || number == SYS_sync; }

/// The C string at an address of this process. It is read through the kernel, so that an invalid address
/// gives the empty string and no crash.
std::string string_at(uint64_t address) {
  const Descriptor memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  std::array<char, PATH_MAX> text{};
  if (pread(memory.get(), text.data(), text.size() - 1, static_cast<off_t>(address)) <= 0) return {};
  return text.data();
}

/// The file that a system call works on.
struct CallTarget {
  std::string path;      ///< Empty if the call's arguments name none.
  std::string position;  ///< For an open file, its entry in /proc/self/fdinfo, which has its offset.
};

/// The target of a system call with these two first arguments. A call on a file begins with a descriptor,
/// with a path, or with AT_FDCWD and then a path.
CallTarget target_of_call(uint64_t first_argument, uint64_t second_argument) {
  std::error_code not_a_descriptor;
  const std::string open_path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", first_argument), not_a_descriptor);
  if (!not_a_descriptor) {
    return {.path = open_path,
            .position = read_file(fmt::format("/proc/self/fdinfo/{}", first_argument)).value_or("")};
  }
  const bool path_is_second = static_cast<int>(first_argument) == AT_FDCWD;
  return {.path = string_at(path_is_second ? second_argument : first_argument)};
}

Error stall_error(const Activities::Call& call, double timeout_seconds, const std::string& setting) {
  std::string fix = call.fix;
  if (fix.empty()) {
    fix = "check that host's mount and the storage behind it";
    if (!setting.empty()) fix += "; if it is only slow, raise " + setting;
  }
  return failure(ErrorCode::kStalled,
                 fmt::format("stalled: {} has not returned after {:g} s", call.description, timeout_seconds),
                 fix);
}

/// What this host has yet to write to storage.
uint64_t unwritten_bytes() {
  const Properties memory = memory_info();
  return bytes_of(memory, "Dirty").value_or(0) + bytes_of(memory, "Writeback").value_or(0);
}

}  // namespace

WatchThread::WatchThread(std::function<void(int)> tick)
    : tick_(std::move(tick)), signals_(take_stop_signals()), stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!signals_ || !stop_) throw system_failure("set up", "the watchdog");
  thread_ = std::thread([this] { watch(); });
}

WatchThread::~WatchThread() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void WatchThread::watch() const {
  pthread_setname_np(pthread_self(), "watchdog");
  for (;;) {
    std::array fds{pollfd{.fd = signals_.get(), .events = POLLIN},
                   pollfd{.fd = stop_.get(), .events = POLLIN}};
    poll(fds.data(), fds.size(), kTick.count());
    const auto& [signal_poll, stop_poll] = fds;
    if (stop_poll.revents != 0) return;
    int signal = 0;
    if (signal_poll.revents != 0) {
      signalfd_siginfo info{};
      if (read(signals_.get(), &info, sizeof info) > 0) signal = static_cast<int>(info.ssi_signo);
    }
    tick_(signal);
  }
}

StallFinder::StallFinder(Activities& activities)
    : activities_(activities), thread_(static_cast<pid_t>(syscall(SYS_gettid))) {}

std::optional<StallFinder::SystemCall> StallFinder::current_system_call() const {
  // The file holds "running", or the call's number in decimal and then its arguments in hexadecimal.
  const std::string line = read_file(fmt::format("/proc/self/task/{}/syscall", thread_)).value_or("");
  const Strings words = split(line);
  const auto number = words.size() > 2 ? parse_digits(words[0]) : std::nullopt;
  if (!number || is_idle(*number)) return std::nullopt;
  if (*number == SYS_sync)
    return SystemCall{.identity = line,
                      .call = {.description = "syncing this host", .waits_for_writes = true}};

  constexpr int kHexadecimal = 16;
  const uint64_t first_argument = std::stoull(words[1], nullptr, kHexadecimal);
  const uint64_t second_argument = std::stoull(words[2], nullptr, kHexadecimal);
  const CallTarget target = target_of_call(first_argument, second_argument);
  const bool is_standard_stream = first_argument == STDOUT_FILENO || first_argument == STDERR_FILENO;
  const bool is_file = target.path.starts_with('/') && !target.path.starts_with("/dev/");
  const std::string description =
      target.path.empty() ? "system call " + words[0] : "a call on " + target.path;
  return SystemCall{.identity = line + target.path + target.position,
                    .call = {.description = description, .waits_for_writes = is_sync(*number)},
                    .is_output = is_standard_stream && !is_file};
}

void StallFinder::sample_thread(Instant now) {
  std::optional<SystemCall> current = current_system_call();
  if (current && blocked_ && current->identity == blocked_->identity) return;
  blocked_ = std::move(current);
  if (blocked_) blocked_->call.since = now;
}

double StallFinder::seconds_blocked() const {
  return blocked_ ? to_seconds(checked_ - std::max(blocked_->call.since, awake_since_)) : 0;
}

std::optional<Activities::Call> StallFinder::oldest_call() const {
  std::optional<Activities::Call> published = activities_.oldest();
  if (!blocked_ || blocked_->is_output) return published;
  if (published && published->since <= blocked_->call.since) return published;
  return blocked_->call;
}

Instant StallFinder::track_progress(const Activities::Call& call, Instant now) {
  const Instant since = std::max(call.since, awake_since_);
  const bool is_long_sync = call.waits_for_writes && now - since > WatchThread::kTick;
  if (!is_long_sync) {
    least_unwritten_.reset();
    return since;
  }
  // Only a new low counts, so that other programs' writes cannot keep a stuck call alive for ever.
  const uint64_t unwritten = unwritten_bytes();
  if (!least_unwritten_) {
    least_unwritten_ = unwritten;
  } else if (unwritten + kLeastSyncProgressBytes <= *least_unwritten_) {
    least_unwritten_ = unwritten;
    unwritten_fell_ = now;
  }
  return std::max(since, unwritten_fell_);
}

std::optional<Error> StallFinder::check(double timeout, const std::string& setting) {
  const Instant now = Clock::now();
  if (now - checked_ > kLongestGapWhileAwake) awake_since_ = now;
  checked_ = now;
  sample_thread(now);
  if (timeout == 0) return std::nullopt;

  const std::optional<Activities::Call> call = oldest_call();
  if (!call) {
    least_unwritten_.reset();
    return std::nullopt;
  }
  const Instant last_progress = track_progress(*call, now);
  if (to_seconds(now - last_progress) <= timeout) return std::nullopt;
  return stall_error(*call, timeout, setting);
}

}  // namespace feedbench

#include "os/stalls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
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

/// The C string at an address of this process. Through the kernel, since it may be none.
std::string string_at(uint64_t address) {
  const Descriptor memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  std::array<char, PATH_MAX> text{};
  if (pread(memory.get(), text.data(), text.size() - 1, static_cast<off_t>(address)) <= 0) return {};
  return text.data();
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
    std::array<pollfd, 2> fds{{{signals_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), kTick.count());
    if (fds[1].revents != 0) return;
    signalfd_siginfo info{};
    const bool signalled = fds[0].revents != 0 && read(signals_.get(), &info, sizeof info) > 0;
    tick_(signalled ? static_cast<int>(info.ssi_signo) : 0);
  }
}

StallFinder::StallFinder(Activities& activities) : activities_(activities), thread_(gettid()) {}

std::optional<StallFinder::SystemCall> StallFinder::current_system_call() const {
  // "running", or the call's number in decimal and then its arguments in hexadecimal.
  const std::string line = read_file(fmt::format("/proc/self/task/{}/syscall", thread_)).value_or("");
  const Strings words = split(line);
  const auto number = words.size() > 2 ? parse_digits(words[0]) : std::nullopt;
  if (!number || is_idle(*number)) return std::nullopt;
  if (*number == SYS_sync)
    return SystemCall{.identity = line,
                      .call = {.description = "syncing this host", .waits_for_writes = true}};

  // Calls on files begin with a descriptor, a path, or AT_FDCWD and a path.
  const uint64_t first = std::stoull(words[1], nullptr, 16);
  std::error_code no_descriptor;
  std::string path = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", first), no_descriptor);
  std::string position;
  if (no_descriptor) {
    path = string_at(static_cast<int>(first) == AT_FDCWD ? std::stoull(words[2], nullptr, 16) : first);
  } else {
    position = read_file(fmt::format("/proc/self/fdinfo/{}", first)).value_or("");
  }
  const bool is_standard = first == STDOUT_FILENO || first == STDERR_FILENO;
  const bool is_file = path.starts_with('/') && !path.starts_with("/dev/");
  return SystemCall{.identity = line + path + position,
                    .call = {.description = path.empty() ? "system call " + words[0] : "a call on " + path,
                             .waits_for_writes = is_sync(*number)},
                    .is_output = is_standard && !is_file};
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

Instant StallFinder::alive_at(const Activities::Call& call, Instant now) {
  const Instant since = std::max(call.since, awake_since_);
  const bool is_long_sync = call.waits_for_writes && now - since > WatchThread::kTick;
  if (!is_long_sync) {
    least_unwritten_.reset();
    return since;
  }
  // Only a new low counts, so that other programs' writes cannot keep a stuck call alive for ever.
  const uint64_t unwritten = unwritten_bytes();
  if (least_unwritten_ && unwritten + kMiB <= *least_unwritten_) {
    least_unwritten_ = unwritten;
    unwritten_fell_ = now;
  }
  if (!least_unwritten_) least_unwritten_ = unwritten;
  return std::max(since, unwritten_fell_);
}

std::optional<Error> StallFinder::check(double timeout, const std::string& setting) {
  const Instant now = Clock::now();
  if (now - checked_ > 8 * WatchThread::kTick) awake_since_ = now;
  checked_ = now;
  sample_thread(now);
  if (timeout == 0) return std::nullopt;

  std::optional<Activities::Call> call = activities_.oldest();
  if (blocked_ && !blocked_->is_output && (!call || blocked_->call.since < call->since))
    call = blocked_->call;
  if (!call) least_unwritten_.reset();
  if (!call || to_seconds(now - alive_at(*call, now)) <= timeout) return std::nullopt;
  const std::string usual_fix = "check that host's mount and the storage behind it" +
                                (setting.empty() ? "" : "; if it is only slow, raise " + setting);
  return failure(ErrorCode::kStalled,
                 fmt::format("stalled: {} has not returned after {:g} s", call->description, timeout),
                 call->fix.empty() ? usual_fix : call->fix);
}

}  // namespace feedbench

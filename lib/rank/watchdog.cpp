#include "watchdog.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "os/process.hpp"
#include "rank/handover.hpp"

namespace feedbench {
namespace {

constexpr std::chrono::milliseconds kTick(250);

Descriptor take_stop_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : stop_signals()) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return Descriptor(signalfd(-1, &set, SFD_CLOEXEC));
}

}  // namespace

Watchdog::Watchdog(Activities& activities, int rank, std::function<void(const Event&)> report)
    : activities_(activities),
      rank_(rank),
      report_(std::move(report)),
      launcher_(getppid()),
      signals_(take_stop_signals()),
      stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!signals_ || !stop_) throw system_failure("set up", "the watchdog");
  thread_ = std::thread([this] { watch(); });
}

Watchdog::~Watchdog() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void Watchdog::set(Orders orders) {
  const std::lock_guard lock(mutex_);
  orders_ = orders;
}

void Watchdog::watch() {
  pthread_setname_np(pthread_self(), "watchdog");
  Instant awake_since = Clock::now();
  for (;;) {
    activities_.note_running();
    const Instant before = Clock::now();
    std::array<pollfd, 2> fds{{{signals_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), kTick.count());
    if (fds[1].revents != 0) return;
    if (signalfd_siginfo info{}; fds[0].revents != 0 && read(signals_.get(), &info, sizeof info) > 0) {
      end(stopped_by(static_cast<int>(info.ssi_signo)), rank_);
    }
    // Time for which the whole job was suspended is no stall.
    if (Clock::now() - before > 8 * kTick) awake_since = Clock::now();
    inspect(awake_since);
  }
}

void Watchdog::inspect(Instant awake_since) {
  // PR_SET_PDEATHSIG would also fire when only the launcher's spawning thread ends.
  if (getppid() != launcher_) end(failure("its launcher has gone"), rank_);
  const std::lock_guard lock(mutex_);
  if (orders_.timeout == 0) return;
  const Instant now = Clock::now();
  if (const auto call = activities_.oldest();
      call && to_seconds(now - std::max(call->since, awake_since)) > orders_.timeout) {
    end(failure(ErrorCode::kStalled,
                fmt::format("stalled: {} has not returned after {:g} s", call->description, orders_.timeout),
                call->fix.empty() ? "check that host's mount and the storage behind it; if it is only slow, "
                                    "raise --stall-timeout"
                                  : call->fix),
        rank_);
  }
  if (orders_.cluster != nullptr) {
    const double limit = silence_limit(orders_.timeout);
    if (const auto frozen = orders_.cluster->pulse(static_cast<uint64_t>(limit / to_seconds(kTick)))) {
      end(failure(ErrorCode::kStalled, fmt::format("stalled: the process has not run for {:g} s", limit),
                  "find what stopped it: a signal, a debugger, or a host that is out of memory"),
          *frozen);
    }
  }
  if (orders_.speaks_for_host && now >= next_sign_of_life_) {
    next_sign_of_life_ = now + from_seconds(orders_.timeout / 4);
    report_(Alive{rank_});
  }
}

void Watchdog::end(Error error, int rank) {
  error.rank = rank;
  error.host = hostname();

  // Reporting may itself be stuck, on the same storage.
  alarm(10);
  report_(Ended{error});
  _exit(error.status);
}

}  // namespace feedbench

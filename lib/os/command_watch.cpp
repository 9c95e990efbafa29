#include "os/command_watch.hpp"

#include <unistd.h>

#include <memory>

#include "os/process.hpp"
#include "os/stalls.hpp"

namespace feedbench {
namespace {

struct WatchState {
  Activities activities;
  std::unique_ptr<WatchThread> thread;
  std::atomic<int> deferrals{0};
  std::atomic<int> waiting_signal{0};
  std::atomic<int> last_signal{0};  ///< Whether or not it has been taken.
  std::mutex mutex;                 ///< Guards the two members below.
  double timeout = kUsualStallTimeout;
  std::string setting;
};

/// Never destroyed, since a thread that is stuck on storage may use it until the process ends.
WatchState& watch_state() {
  static WatchState& state = *new WatchState;
  return state;
}

std::optional<Error> reason_to_end(StallFinder& stalls) {
  constexpr double kBlockedAfterSignal = 5;
  WatchState& state = watch_state();
  const std::lock_guard lock(state.mutex);
  if (auto stall = stalls.check(state.timeout, state.setting)) return stall;
  const bool is_unheeded = state.waiting_signal != 0 && state.deferrals == 0;
  const bool is_stuck = state.last_signal != 0 && stalls.seconds_blocked() > kBlockedAfterSignal;
  if (is_unheeded || is_stuck) return stopped_by(state.last_signal);
  return std::nullopt;
}

}  // namespace

CommandWatch::CommandWatch(std::function<void(const Error&)> report) {
  const auto stalls = std::make_shared<StallFinder>(activities());
  watch_state().thread = std::make_unique<WatchThread>([stalls, report = std::move(report)](int signal) {
    if (signal != 0) {
      watch_state().last_signal = signal;
      watch_state().waiting_signal = signal;
    }
    const std::optional<Error> error = reason_to_end(*stalls);
    if (!error) return;
    // Reporting may itself be stuck.
    alarm(5);
    report(*error);
    _exit(error->status);
  });
}

CommandWatch::~CommandWatch() { hand_over(); }

void CommandWatch::set_timeout(double seconds, std::string setting) {
  const std::lock_guard lock(watch_state().mutex);
  watch_state().timeout = seconds;
  watch_state().setting = std::move(setting);
}

Activities& CommandWatch::activities() { return watch_state().activities; }

void CommandWatch::hand_over() { watch_state().thread.reset(); }

DeferredStop::DeferredStop() : waiting_signal_(watch_state().waiting_signal) { ++watch_state().deferrals; }

DeferredStop::~DeferredStop() { --watch_state().deferrals; }

void DeferredStop::throw_if_asked() const {
  if (const int signal = take()) throw stopped_by(signal);
}

}  // namespace feedbench

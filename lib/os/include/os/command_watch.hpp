#pragma once

// The watchdog of a typed command. Signals belong to the whole process, and so does it.

#include <functional>

#include "base/activity.hpp"
#include "base/error.hpp"

namespace feedbench {

/// The seconds without progress after which a call is a stall, unless the user says otherwise.
constexpr double kUsualStallTimeout = 120;

/// While it lives, a stop signal or a stall ends the process, with the error's status. It watches every
/// system call of the thread that has made it, as a `StallFinder` does. There is one at most, made before any
/// thread.
class CommandWatch {
 public:
  /// `report` is called on the watchdog's thread, just before the exit.
  explicit CommandWatch(std::function<void(const Error&)> report);
  CommandWatch(const CommandWatch&) = delete;
  CommandWatch& operator=(const CommandWatch&) = delete;
  ~CommandWatch();

  /// 0 is for ever. `setting` is how the user raises it.
  static void set_timeout(double seconds, std::string setting);
  /// For the command's calls that do not wait in the kernel, such as requests to a server.
  static Activities& activities();
  /// Ends the watch early, for a rank that has a watchdog of its own. Stop signals stay blocked.
  static void hand_over();
};

/// While one lives, a stop signal waits to be taken, so that results can be kept and temporary files removed.
/// It still ends a command that stays blocked in one call. One that nobody has taken ends the command later.
class DeferredStop {
 public:
  DeferredStop();
  DeferredStop(const DeferredStop&) = delete;
  DeferredStop& operator=(const DeferredStop&) = delete;
  ~DeferredStop();

  [[nodiscard]] bool is_asked() const { return waiting_signal_ != 0; }
  /// The signal that is waiting, or 0. The caller then answers for ending the command.
  [[nodiscard]] int take() const { return waiting_signal_.exchange(0); }
  /// Throws the error of a job that a signal has stopped, if one is waiting.
  void throw_if_asked() const;

 private:
  std::atomic<int>& waiting_signal_;
};

}  // namespace feedbench

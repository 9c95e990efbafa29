#pragma once

// Finding the call of this process that does not return.

#include <functional>
#include <thread>

#include "base/activity.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace feedbench {

/// A thread that calls `tick` four times a second with 0, and at once with each stop signal. Make it before
/// any other thread: it blocks those signals for good, and threads inherit that.
class WatchThread {
 public:
  static constexpr std::chrono::milliseconds kTick{250};

  explicit WatchThread(std::function<void(int signal)> tick);
  WatchThread(const WatchThread&) = delete;
  WatchThread& operator=(const WatchThread&) = delete;
  ~WatchThread();

 private:
  void watch() const;

  std::function<void(int)> tick_;
  Descriptor signals_;
  Descriptor stop_;
  std::thread thread_;
};

/// Times the calls that threads publish in an `Activities`, and every system call of the thread that has made
/// this object. So that thread may touch any path without a watch of its own. Its sleeps, polls and waits for
/// other threads do not count, nor does output that a pager or a terminal holds up.
///
/// A sync is slow and not stuck for as long as this host's unwritten data keeps falling to new lows. Time for
/// which the whole process was suspended does not count.
class StallFinder {
 public:
  /// `activities` must outlive it.
  explicit StallFinder(Activities& activities);

  /// Call it on each tick of one `WatchThread`. Gives the error for a call that has made no progress for
  /// `timeout` seconds, where 0 is for ever. `setting` is how the user raises that, if they can.
  std::optional<Error> check(double timeout, const std::string& setting);
  /// For how long the thread has been in one system call, even one that writes to a pager.
  [[nodiscard]] double seconds_blocked() const;

 private:
  /// A system call, as the kernel shows it.
  struct SystemCall {
    std::string identity;  ///< Changes with any argument, and as a file's position moves.
    Activities::Call call;
    bool is_output = false;
  };

  [[nodiscard]] std::optional<SystemCall> current_system_call() const;
  void sample_thread(Instant now);
  /// When the call began, or last made progress.
  Instant alive_at(const Activities::Call& call, Instant now);

  Activities& activities_;
  pid_t thread_;
  std::optional<SystemCall> blocked_;
  Instant checked_ = Clock::now();
  Instant awake_since_ = Clock::now();
  std::optional<uint64_t> least_unwritten_;  ///< Since a sync has been the oldest call.
  Instant unwritten_fell_;
};

}  // namespace feedbench

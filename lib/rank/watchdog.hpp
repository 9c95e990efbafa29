#pragma once

#include <atomic>

#include "cluster/mpi.hpp"
#include "event_sink.hpp"
#include "os/stalls.hpp"

namespace feedbench {

/// A thread in each rank that takes the stop signals, sends signs of life, and watches for a call that does
/// not return, a frozen rank on the same host and a launcher that has gone. A thread that is stuck cannot be
/// joined, so the watchdog reports what it has found and calls `_exit`.
class Watchdog {
 public:
  /// What to watch in one stage of the rank's life.
  struct Options {
    double timeout = 0;           ///< The seconds that a call may go without progress. 0 means no limit.
    std::string timeout_setting;  ///< The key or flag with which the user raises the timeout.
    /// With a cluster, it watches another rank of this host. The cluster must stay usable until the next
    /// `configure`, or the watchdog's end.
    MpiCluster* cluster = nullptr;
    bool sends_signs_of_life = false;
    /// After a stop signal, the rank gets a moment to stop in order before the watchdog ends it.
    bool defers_stop = false;
  };

  /// Starts the thread, with no timeout. The main thread must make it before any other thread. `activities`
  /// and `events` must outlive it.
  Watchdog(Activities& activities, int rank, RankEventSink& events);

  /// Replaces the options. Once it returns, the cluster of the old ones is no longer in use.
  void configure(Options options);

  /// The stop signal that has come, or 0. Any thread may ask.
  [[nodiscard]] int stop_signal() const { return stop_signal_; }

 private:
  void tick(int stop_signal);
  void check_stop_signal(int new_signal);
  void check_launcher();
  /// These three need `mutex_`.
  void check_calls();
  void check_neighbour();
  [[nodiscard]] bool is_sign_of_life_due(Instant now) const;
  /// Reports `error` as one of `rank`, which runs on this host, and ends the process.
  [[noreturn]] void exit_with(Error error, int rank);

  Activities& activities_;
  int rank_;
  RankEventSink& events_;
  pid_t launcher_;  ///< The parent process at the start.
  StallFinder stalls_;
  std::mutex mutex_;  ///< Guards `options_`.
  Options options_;
  Instant next_sign_of_life_;
  std::atomic<int> stop_signal_{0};
  Instant stop_signal_came_;
  WatchThread thread_;  ///< It is the last member, so that it ends before all that it uses.
};

}  // namespace feedbench

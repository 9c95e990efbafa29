#pragma once

#include <functional>
#include <thread>

#include "base/activity.hpp"
#include "base/files.hpp"
#include "bench/events.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {

/// A thread in each rank that takes the stop signals, and watches for a call that does not return, a frozen
/// neighbour and a launcher that has gone. A stuck thread cannot be joined, so it reports and then calls
/// `_exit`. Make it before any other thread, so that all inherit its signal mask.
class Watchdog {
 public:
  struct Orders {
    double timeout = 0;  ///< Seconds; 0 is none.
    MpiCluster* cluster = nullptr;
    bool speaks_for_host = false;  ///< Post `Alive` now and then.
  };

  /// `report` is called on the watchdog's thread.
  Watchdog(Activities& activities, int rank, std::function<void(const Event&)> report);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  void set(Orders orders);

 private:
  void watch();
  void inspect(Instant awake_since);
  [[noreturn]] void end(Error error, int rank);

  Activities& activities_;
  int rank_;
  std::function<void(const Event&)> report_;
  pid_t launcher_;
  Descriptor signals_;
  Descriptor stop_;
  std::mutex mutex_;
  Orders orders_;
  Instant next_sign_of_life_;
  std::thread thread_;
};

}  // namespace feedbench

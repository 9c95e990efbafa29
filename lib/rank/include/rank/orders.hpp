#pragma once

// What the typed command tells a job that is running. Each order is one byte on rank 0's standard input,
// after the job itself (rank/handover.hpp). A signal would not do, since launchers answer it by killing their
// ranks.

#include "base/clock.hpp"

namespace feedbench {

/// Lets a job that has posted `Ready` begin.
constexpr char kStartOrder = 'g';
/// Asks the job to post what it has measured, and to end.
constexpr char kStopOrder = 's';

/// Rank 0's end of the orders. For one thread.
class OrderReader {
 public:
  /// The job must have been read from `fd` already.
  explicit OrderReader(int fd) : fd_(fd) {}

  /// Whether the order to stop has come. It never waits, and asks the kernel only now and then.
  bool is_stop_ordered();
  /// Waits for the next order. Throws unless it is the one to start.
  void await_start();

 private:
  /// Waits up to that many milliseconds for an order, or with -1 for ever. 0 if none has come.
  char read_order(int timeout_ms);

  int fd_;  ///< -1 once the input has ended.
  bool is_stop_ordered_ = false;
  Instant next_look_;
};

}  // namespace feedbench

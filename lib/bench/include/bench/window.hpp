#pragma once

#include <condition_variable>
#include <stop_token>
#include <thread>

#include "bench/context.hpp"

namespace feedbench {

/// A stretch of time in which a rank's threads work, and outside which their work does not count. It closes
/// at its deadline, at a call of `close`, or when one of the threads fails. Any thread may call all but
/// `start_thread` and `finish`.
class Window {
 public:
  /// Ends a thread of the window, and is no failure.
  struct Closed {};

  /// With 0 `seconds` there is no deadline.
  Window(Instant start, double seconds);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  /// Closes the window, and waits for its threads.
  ~Window();

  [[nodiscard]] Instant start() const { return start_; }
  /// When it has closed, or else its deadline.
  [[nodiscard]] Instant end() const { return end_; }
  /// From the start to `end`.
  [[nodiscard]] double seconds() const { return to_seconds(end() - start_); }
  [[nodiscard]] bool is_open() const { return Clock::now() < end(); }
  /// Throws `Closed` unless it is open.
  void require_open() const;
  /// For waits on a `std::condition_variable_any`, which `close` and `finish` end.
  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }
  /// Sleeps until then, or until the window closes.
  void sleep_until(Instant time);

  /// Runs `work` on a new thread. Whatever that throws, but for `Closed`, fails the window, and so does a
  /// thread that cannot be started. What `work` uses must exist until `finish` has been called.
  void start_thread(std::function<void()> work);
  /// It does nothing to a window that is closed.
  void close();
  /// Closes the window with an error, of which it keeps the first.
  void fail(const Error& error);
  [[nodiscard]] bool has_failed() const;
  /// Closes the window, waits for its threads, and throws the error with which it has failed.
  void finish();

 private:
  Instant start_;
  std::atomic<Instant> end_;
  std::stop_source stop_;
  mutable std::mutex mutex_;  ///< Guards `error_`, and changes of `end_`.
  std::condition_variable_any sleepers_;
  std::optional<Error> error_;
  std::vector<std::jthread> threads_;
};

/// Collective. Waits until every rank's window has closed, and finishes them. A failure on any rank, which
/// all then throw, or a signal to stop the job closes them all. About once a second, rank 0 shows the line of
/// progress that `progress` gives, if there is such a function.
void await_windows(const RankContext& context, Window& window,
                   const std::function<std::string()>& progress = {});

/// Collective. Throws on all ranks if a signal has asked the job to stop.
void throw_if_stopped(const RankContext& context);

}  // namespace feedbench

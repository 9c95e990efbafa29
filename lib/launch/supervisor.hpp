#pragma once

#include <limits>

#include "base/redactor.hpp"
#include "job_end.hpp"
#include "launch/launch.hpp"
#include "liveness.hpp"
#include "rank/event_stream.hpp"
#include "rank/leftovers.hpp"

namespace feedbench {

/// The longest wait for a launcher's output, between checks for signals and signs of life.
constexpr std::chrono::milliseconds kOutputPollInterval(100);

/// One job's launcher, and what has been heard from it. For the main thread, while it defers stop signals.
/// Call `follow` while `is_followed`, and then `report_end` and `clean_up`.
class Supervisor {
 public:
  /// Starts the launcher, and queues the job for its standard input. Throws if it cannot be started. What
  /// `launch` refers to must outlive this object.
  Supervisor(const Registry& registry, const Command& launcher, const JobLaunch& launch);

  /// False once `end_following_if_over` has found the job over.
  [[nodiscard]] bool is_followed() const { return is_followed_; }
  /// Waits up to `longest_wait` for the launcher's output, and passes the events on to the writer.
  void follow(Duration longest_wait);
  /// Once the launcher has ended or its grace period is over, this settles how the job has ended.
  void end_following_if_over();

  /// Whether the job has posted `Ready`.
  [[nodiscard]] bool is_ready() const { return is_ready_; }
  /// Gives such a job the order to start, at once.
  void order_start();

  /// Whether rank 0 has said that the job is complete.
  [[nodiscard]] bool is_complete() const { return evidence_.is_complete; }
  /// Whether the job is known to end with an error.
  [[nodiscard]] bool has_failed() const;
  /// Whether the job has ended before its ranks met, because Open MPI could not make its folder for temporary
  /// files on this machine. Such a job has done nothing, so `clean_up` and a new launch may follow at once.
  [[nodiscard]] bool has_ended_without_session_folder() const;
  /// Ends a job that is not complete, with `reason` as its error. A kind that stops in order gets a few
  /// seconds for that, unless this is the second call. Of a complete job, it only cuts the launcher's time
  /// short.
  void stop(const Error& reason);
  /// Ends a job that is not complete in the same way, but gives no kind time to stop in order.
  void stop_at_once(const Error& reason);

  /// Gives the writer the job's one `Ended`.
  void report_end();
  /// Ends the launcher and all that it has started here. After a failure, it also removes the leftovers.
  void clean_up();

 private:
  [[nodiscard]] bool launcher_has_ended() const { return launcher_.status().has_value(); }
  [[nodiscard]] bool has_job_ended() const;
  void read_output(Duration longest_wait);
  void keep_output(const std::string& text);
  void handle_events(EventDecoder& decoder, std::string& stream, std::string& other_text);
  void handle_event(const Event& event);
  void handle_joined(const Joined& world);
  void handle_ended(const Ended& ended);
  void check_signs_of_life();
  void explain_slow_stop();
  void record_failure(const Error& error, double grace_seconds);
  void give_up_within(double seconds);
  void report_launcher_output();

  const Hosts& hosts_;
  bool stops_in_order_;
  bool waits_for_start_;
  Liveness liveness_;
  ResultWriter& writer_;
  Leftovers leftovers_;
  Redactor redact_;
  Process launcher_;
  EventDecoder stdout_decoder_;
  EventDecoder stderr_decoder_;
  EndEvidence evidence_;
  Ended ended_;  ///< Set when following ends.

  bool is_followed_ = true;
  bool is_ready_ = false;
  bool is_running_ = false;  ///< Whether the ranks have begun their work, and so heed an order to stop.

  /// The clock for all time limits here. Long gaps between two looks at the launcher's output do not count,
  /// since this process was then suspended or was writing results, and could hear no rank.
  double watched_seconds_ = 0;
  Instant last_look_ = Clock::now();
  /// The value of `watched_seconds_` at which following ends.
  double give_up_at_ = std::numeric_limits<double>::max();
  std::optional<double> explain_stop_at_;  ///< When to tell the user why the job has not stopped yet.
};

}  // namespace feedbench

#include "supervise.hpp"

#include <algorithm>
#include <deque>

#include "os/command_watch.hpp"
#include "os/descendants.hpp"
#include "supervisor.hpp"

namespace feedbench {
namespace {

/// With several jobs, the wait for each one's output. A job's events lie in its pipe while the others' last.
constexpr std::chrono::milliseconds kSharedPollInterval(10);

/// How often a launch is repeated for want of a session folder. A cause that outlasts these is no race.
constexpr int kMaxRepeatedLaunches = 2;

/// The jobs that run at one time. While it lives, stop signals are deferred.
class Supervision {
 public:
  Supervision(const Registry& registry, const std::vector<Command>& launchers,
              const std::vector<JobLaunch>& jobs)
      : registry_(registry), launchers_(launchers), jobs_(jobs) {}

  std::optional<size_t> run() {
    const Duration wait = jobs_.size() == 1 ? kOutputPollInterval : kSharedPollInterval;
    launch_next();
    while (std::ranges::any_of(supervisors_, &Supervisor::is_followed)) {
      for (Supervisor& supervisor : supervisors_) supervisor.follow(wait);
      // A scheduler signals the launchers too, so the signal must be known before their end is explained.
      check_stop_signal();
      if (!stop_reason_) check_deadline();
      for (Supervisor& supervisor : supervisors_) supervisor.end_following_if_over();
      if (!stop_reason_) launch_again_if_folder_was_lost();
      if (!stop_reason_) check_for_failure();
      if (!stop_reason_ && !has_started_) move_on_if_ready();
    }

    // The summaries are written before the clean-up, since a scheduler that has sent SIGTERM will not wait
    // long.
    for (Supervisor& supervisor : supervisors_) supervisor.report_end();
    for (size_t never_launched = supervisors_.size(); never_launched < jobs_.size(); ++never_launched)
      jobs_[never_launched].writer.post(Ended{.error = stop_reason_});
    for (Supervisor& supervisor : supervisors_) supervisor.clean_up();
    return first_failed_;
  }

 private:
  void launch_next() {
    const size_t index = supervisors_.size();
    supervisors_.emplace_back(registry_, launchers_[index], jobs_[index]);
  }

  /// All of a user's Open MPI 4 jobs on a host keep their session folders in one parent, which each removes
  /// when it finds it empty. Another job that is just making its own folder there then fails to start.
  void launch_again_if_folder_was_lost() {
    Supervisor& latest = supervisors_.back();
    if (!latest.has_ended_without_session_folder() || repeated_launches_ == kMaxRepeatedLaunches) return;
    ++repeated_launches_;
    jobs_[supervisors_.size() - 1].writer.log_detail(
        "Launching again: MPI could not make its session folder");
    latest.clean_up();
    supervisors_.pop_back();
    launch_next();
  }

  void move_on_if_ready() {
    // A job that has no phase at all must not keep the others waiting.
    const auto is_ready = [](const Supervisor& supervisor) {
      return supervisor.is_ready() || supervisor.is_complete();
    };
    if (!std::ranges::all_of(supervisors_, is_ready)) return;
    if (supervisors_.size() < jobs_.size()) {
      repeated_launches_ = 0;
      launch_next();
      return;
    }
    for (Supervisor& supervisor : supervisors_) supervisor.order_start();
    has_started_ = true;
  }

  void check_stop_signal() {
    if (!deferred_stop_.is_asked()) return;
    const bool is_work_left = std::ranges::any_of(supervisors_, [&](const Supervisor& supervisor) {
      return supervisor.is_followed() && (stop_reason_ || !supervisor.is_complete());
    });
    // Without work left the signal stays pending, and stops whatever the command would do after these jobs.
    if (is_work_left) stop_reason_ = stopped_by(deferred_stop_.take());
    for (Supervisor& supervisor : supervisors_) supervisor.stop(stop_reason_.value_or(Error()));
  }

  void check_deadline() {
    const std::optional<Instant>& deadline = jobs_.front().deadline;
    Supervisor& supervisor = supervisors_.front();
    if (!deadline || Clock::now() < *deadline || supervisor.is_complete() || supervisor.has_failed()) return;
    stop_reason_ = failure(ErrorCode::kOutOfTime, "stopped, since its time was over");
    supervisor.stop_at_once(*stop_reason_);
  }

  void check_for_failure() {
    const auto failed = std::ranges::find_if(supervisors_, &Supervisor::has_failed);
    if (failed == supervisors_.end() || jobs_.size() == 1) return;
    first_failed_ = failed - supervisors_.begin();
    stop_reason_ = failure(ErrorCode::kStopped, "stopped, since another job of the mix has failed");
    for (Supervisor& supervisor : supervisors_) {
      if (&supervisor != &*failed) supervisor.stop(*stop_reason_);
    }
  }

  const Registry& registry_;
  const std::vector<Command>& launchers_;
  const std::vector<JobLaunch>& jobs_;
  DeferredStop deferred_stop_;  ///< It stands before the launchers, so that no signal leaves one unattended.
  std::deque<Supervisor> supervisors_;  ///< Of the jobs that have been launched.
  int repeated_launches_ = 0;           ///< Of the latest job.
  bool has_started_ = false;
  std::optional<Error> stop_reason_;
  std::optional<size_t> first_failed_;
};

}  // namespace

std::optional<size_t> supervise(const Registry& registry, const std::vector<Command>& launchers,
                                const std::vector<JobLaunch>& jobs) {
  adopt_orphans();
  return Supervision(registry, launchers, jobs).run();
}

}  // namespace feedbench

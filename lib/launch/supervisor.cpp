#include "supervisor.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launch/launcher.hpp"
#include "rank/crash.hpp"
#include "rank/event_stream.hpp"
#include "rank/handover.hpp"

namespace feedbench {
namespace {

constexpr std::chrono::milliseconds kTick(100);
constexpr size_t kMostOutput = 256 * kKiB;
/// Seconds for a job that has failed to end by itself, for one that is complete, and for a launcher told to
/// stop.
constexpr double kGraceAfterFailure = 3;
constexpr double kGraceAfterSuccess = 60;
constexpr double kGraceAfterStop = 4;

volatile std::sig_atomic_t stop_signal = 0;

/// Ranks whose launcher was killed become this process's children.
void kill_orphans() {
  for (int round = 0; round < 100; ++round) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    const Strings children =
        split(read_file(fmt::format("/proc/self/task/{}/children", getpid())).value_or(""));
    if (children.empty()) return;
    for (const auto& child : children) kill(std::stoi(child), SIGKILL);
    sleep_until(Clock::now() + std::chrono::milliseconds(10));
  }
}

class Supervisor {
 public:
  Supervisor(const Command& launcher, const Job& job, ResultWriter& writer, double start_timeout)
      : job_(job), writer_(writer), start_timeout_(start_timeout), process_(launcher) {
    process_.send(encode_job(job));
  }

  /// Follows the job until the launcher has ended, or ought to have.
  Ended follow() {
    while (!process_.status() && stop_signal == 0 && awake_ < give_up_at_) {
      pump();
      if (!failure_ && !stopped_ && !complete_) check_signs_of_life();
    }
    if (stop_signal != 0) pump();
    return {verdict()};
  }

  void stop_launcher() {
    process_.signal(SIGTERM);
    for (const double until = awake_ + kGraceAfterStop; !process_.status() && awake_ < until;) pump();
  }

  /// What the launcher and the ranks wrote, other than events.
  [[nodiscard]] const std::string& output() const { return other_; }

 private:
  void pump() {
    const Instant before = Clock::now();
    process_.pump(kTick);
    // Time for which this process was suspended, or was busy writing results, says nothing about the ranks.
    awake_ += to_seconds(std::min<Duration>(Clock::now() - before, 2 * kTick));
    try {
      for (const Event& event : error_events_.take(process_.errors, other_)) handle(event);
      for (const Event& event : output_events_.take(process_.output, other_)) handle(event);
    } catch (...) {
      fail(current_error(), 0);
    }
    if (other_.size() > kMostOutput) other_.erase(kMostOutput / 2, other_.size() - kMostOutput);
  }

  void handle(const Event& event) {
    if (const auto* ended = std::get_if<Ended>(&event)) return handle_end(*ended);
    if (const auto* joined = std::get_if<Joined>(&event)) world_ = *joined;
    if (const auto* alive = std::get_if<Alive>(&event)) heard_[alive->rank] = awake_;
    writer_.post(event);
  }

  void handle_end(const Ended& ended) {
    if (ended.error && ended.error->status < kExitSignal) return fail(*ended.error, kGraceAfterFailure);
    // When one rank dies the launcher signals the rest, so a signal is the cause only if nothing else is.
    if (ended.error && !stopped_) stopped_ = ended.error;
    complete_ = complete_ || !ended.error;
    give_up_at_ = std::min(give_up_at_, awake_ + (ended.error ? kGraceAfterFailure : kGraceAfterSuccess));
  }

  void fail(const Error& error, double grace) {
    if (!failure_) failure_ = error;
    give_up_at_ = std::min(give_up_at_, awake_ + grace);
  }

  void check_signs_of_life() {
    if (world_.hosts.empty() && heard_.empty() && start_timeout_ > 0 && awake_ > start_timeout_) {
      fail(
          failure(ErrorCode::kStalled,
                  fmt::format("the ranks have not all met after {:g} s{}", start_timeout_, launcher_output()),
                  network_advice(network_links())),
          0);
    }
    const double limit = silence_limit(job_.options.stall_timeout);
    for (const auto& [rank, when] : heard_) {
      // A frozen rank's neighbour knows better, and speaks a moment sooner.
      if (awake_ - when < limit + (job_.options.stall_timeout / 4) + 1) continue;
      Error error = failure(ErrorCode::kStalled,
                            fmt::format("stalled: no sign of life from that host for {:g} s", limit),
                            "check that it is up, and its network");
      error.rank = rank;
      fail(located(error), 0);
    }
  }

  [[nodiscard]] Error located(Error error) const {
    for (const HostRanks& host : world_.hosts) {
      if (std::ranges::binary_search(host.ranks, error.rank)) error.host = host.facts.hostname;
    }
    return error;
  }

  /// Hydra names a process by its host and pid.
  [[nodiscard]] int rank_of(const LauncherReport& report) const {
    int found = report.error.rank;
    for (const HostRanks& host : world_.hosts) {
      for (const int rank : host.ranks) {
        if (world_.pids[rank] == report.pid && (found < 0 || host.facts.hostname == report.error.host))
          found = rank;
      }
    }
    return found;
  }

  [[nodiscard]] std::string launcher_output() const {
    const std::string_view text = trim(other_);
    return text.empty() ? "" : fmt::format("; the launcher's output:\n{}", text.substr(0, 4 * kKiB));
  }

  [[nodiscard]] std::optional<Error> verdict() const {
    const auto status = process_.status();
    if (stop_signal != 0 && !complete_) return stopped_by(stop_signal);
    if (status == kExitSignal + SIGKILL && !read_launcher_report(other_))
      return failure("the launcher was killed by " + signal_name(SIGKILL));
    if (failure_) return with_trace(*failure_);
    if (auto report = read_launcher_report(other_)) {
      report->error.rank = rank_of(*report);
      return located(report->error);
    }
    if (stopped_) return stopped_;
    if (complete_ && status.value_or(0) == 0) return std::nullopt;
    return failure(fmt::format("the launcher exited with status {} before the job had ended{}",
                               status.value_or(-1), launcher_output()),
                   "`feedbench doctor` checks the hosts, and --dry-run shows the launcher's command");
  }

  [[nodiscard]] Error with_trace(Error error) const {
    for (const auto& line : split(other_, "\n")) {
      if (line.starts_with(fmt::format("{}{}]", kTraceMark, error.rank))) error.cause += "\n" + line;
    }
    return error;
  }

  const Job& job_;
  ResultWriter& writer_;
  double start_timeout_;
  Process process_;
  EventDecoder output_events_;
  EventDecoder error_events_;
  std::string other_;
  Joined world_;
  std::map<int, double> heard_;
  double awake_ = 0;
  double give_up_at_ = std::numeric_limits<double>::max();
  std::optional<Error> failure_;
  std::optional<Error> stopped_;
  bool complete_ = false;
};

}  // namespace

void supervise(const Command& launcher, const Job& job, ResultWriter& writer, double start_timeout) {
  for (const int number : stop_signals()) std::signal(number, [](int caught) { stop_signal = caught; });
  prctl(PR_SET_CHILD_SUBREAPER, 1UL);
  Ended ended;
  {
    Supervisor supervisor(launcher, job, writer, start_timeout);
    ended = supervisor.follow();
    const std::string_view output = trim(supervisor.output());
    try {
      if (!ended.error && !output.empty()) writer.say(std::string(output));
      if (ended.error) writer.log(output);
    } catch (const Error& error) {
      if (!ended.error) ended.error = error;
    }
    // First, since a scheduler that has sent SIGTERM will not wait long.
    writer.post(ended);
    supervisor.stop_launcher();
  }
  if (ended.error) kill_orphans();
}

}  // namespace feedbench

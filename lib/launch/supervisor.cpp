#include "supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <limits>

#include "base/redactor.hpp"
#include "job_end.hpp"
#include "launch/launcher_output.hpp"
#include "liveness.hpp"
#include "os/command_watch.hpp"
#include "os/descendants.hpp"
#include "rank/event_stream.hpp"
#include "rank/handover.hpp"
#include "rank/leftovers.hpp"

namespace feedbench {
namespace {

/// The longest wait for the launcher's output, between checks for signals and signs of life.
constexpr std::chrono::milliseconds kOutputPollInterval(100);
/// Of more output than this, the start and the end are kept.
constexpr size_t kMaxKeptOutputBytes = 256 * kKiB;

// The seconds that the launcher gets to end by itself.

/// After a rank has reported a failure or a stop signal.
constexpr double kGraceAfterFailure = 3;
/// After the job is complete, unless the stall timeout allows less.
constexpr double kGraceAfterSuccess = 60;
/// After the job is complete, once the user has asked to stop.
constexpr double kGraceWhenAskedToStop = 1;
/// After SIGTERM, before SIGKILL.
constexpr double kGraceAfterSigterm = 4;
/// After a failure that the typed command has found, of which the ranks know nothing.
constexpr double kNoGrace = 0;

/// A warning if the hosts have other numbers of ranks than were planned. Their names are not compared, since
/// a host may know itself by another one.
std::optional<std::string> warning_of_other_placement(const Hosts& planned, const Joined& world) {
  Strings planned_counts;
  for (const Host& host : planned) planned_counts.push_back(std::to_string(host.ranks));
  Strings counts;
  for (const HostRanks& host : world.hosts) counts.push_back(std::to_string(host.ranks.size()));
  if (std::ranges::is_permutation(counts, planned_counts)) return std::nullopt;
  return fmt::format(
      "the launcher has put {} ranks on the hosts, and not {} as planned. Check its settings for "
      "mapping ranks to hosts",
      listed(counts, "and"), listed(planned_counts, "and"));
}

/// The launcher's process, and what has been heard from it. While it lives, stop signals are deferred.
class Supervisor {
 public:
  /// Starts the launcher, and queues the job for its standard input.
  Supervisor(const Registry& registry, const Command& launcher, const Job& job, const Hosts& hosts,
             ResultWriter& writer)
      : hosts_(hosts),
        liveness_(job.options.timeouts, are_all_local(hosts)),
        writer_(writer),
        leftovers_(registry, job),
        redact_(job.redactor()),
        launcher_(launcher) {
    for (const auto& [name, value] : launcher.secret_variables) redact_.add(value);
    launcher_.send(encode_handover({.job = job, .planned_hosts = hosts.size()}));
  }

  /// Passes on events until the launcher has ended, its grace period is over, or a stop signal has come.
  /// Returns how the job has ended.
  Ended follow_job() {
    while (!launcher_has_ended() && evidence_.stop_signal == 0 && watched_seconds_ < give_up_at_) {
      read_output();
      if (!has_job_ended()) check_signs_of_life();
      check_stop_signal();
    }
    // The results that have already arrived belong in the summary of a stopped job.
    if (evidence_.stop_signal != 0) read_output();
    evidence_.launcher_status = launcher_.status();
    // This cannot wait for `clean_up`. The ranks of a killed launcher soon exit, and only their mappings show
    // which shared-memory files are theirs.
    if (launcher_.status().value_or(0) != 0) kill_orphans_of(launcher_);
    return {.error = explain_end(evidence_)};
  }

  /// Ends the launcher and all that it has started here. After a failure, it also removes the leftovers.
  void clean_up(bool has_job_failed) {
    const bool has_launcher_succeeded = launcher_.status() == 0;
    launcher_.signal(SIGTERM);
    // A suspended launcher acts on SIGTERM only once it runs again.
    launcher_.signal(SIGCONT);
    const double kill_at = watched_seconds_ + kGraceAfterSigterm;
    while (!launcher_has_ended() && watched_seconds_ < kill_at) read_output();
    launcher_.kill_group();
    if (has_job_failed || !has_launcher_succeeded) kill_orphans_of(launcher_);
    if (!has_job_failed) return;
    const std::optional<std::string> warning = leftovers_.remove_all();
    if (warning) Console().message("warning: " + *warning + "\n");
  }

  [[nodiscard]] bool launcher_has_ended() const { return launcher_.status().has_value(); }
  /// What the launcher and the ranks have written other than events, without secrets.
  [[nodiscard]] const std::string& launcher_output() const { return evidence_.launcher_output; }

 private:
  [[nodiscard]] bool has_job_ended() const {
    return evidence_.is_complete || evidence_.first_failure || evidence_.first_stopped_rank;
  }

  /// Waits a moment for the launcher's output, and handles what has come.
  void read_output() {
    const Instant before = Clock::now();
    launcher_.pump(kOutputPollInterval);
    // A much longer wait means that this process was suspended.
    const Duration waited = std::min<Duration>(Clock::now() - before, 2 * kOutputPollInterval);
    watched_seconds_ += to_seconds(waited);

    // Once a rank has died or been stopped, the launcher kills the others, so later deaths explain nothing.
    const bool had_cause = evidence_.first_killed_rank || evidence_.first_stopped_rank;
    std::string text;
    try {
      handle_events(stderr_decoder_, launcher_.errors, text);
      handle_events(stdout_decoder_, launcher_.output, text);
    } catch (...) {
      // The stream is garbled, or a result file cannot be written.
      record_failure(current_error(), kNoGrace);
    }
    const std::optional<int> killed_rank = take_state_lines(text);
    if (!had_cause) evidence_.first_killed_rank = killed_rank;
    keep_output(text);
  }

  void keep_output(const std::string& text) {
    std::string& kept = evidence_.launcher_output;
    kept += redact_(text);
    if (kept.size() <= kMaxKeptOutputBytes) return;
    const size_t excess = kept.size() - kMaxKeptOutputBytes;
    kept.erase(kMaxKeptOutputBytes / 2, excess);
  }

  void handle_events(EventDecoder& decoder, std::string& stream, std::string& other_text) {
    const std::vector<Event> events = decoder.take(stream, other_text);
    for (const Event& event : events) handle_event(event);
  }

  void handle_event(const Event& event) {
    // Several ranks may send `Ended`, and the writer is to get only the one that explains the end.
    if (const auto* ended = std::get_if<Ended>(&event)) {
      handle_ended(*ended);
      return;
    }
    if (const auto* joined = std::get_if<Joined>(&event)) handle_joined(*joined);
    if (const auto* alive = std::get_if<Alive>(&event))
      liveness_.record_sign_of_life(alive->rank, watched_seconds_);
    if (const auto* leftover = std::get_if<Leftover>(&event)) leftovers_.update(*leftover);
    writer_.post(event);
  }

  void handle_joined(const Joined& world) {
    evidence_.world = world;
    const std::optional<std::string> warning = warning_of_other_placement(hosts_, world);
    if (warning) writer_.post(Note{.kind = Note::Kind::kWarning, .text = *warning});
  }

  void handle_ended(const Ended& ended) {
    if (!ended.error) {
      evidence_.is_complete = true;
      give_up_within(std::min(kGraceAfterSuccess, liveness_.allowed_silence()));
    } else if (ended.error->status >= kExitSignal) {
      if (!evidence_.first_stopped_rank) evidence_.first_stopped_rank = ended.error;
      give_up_within(kGraceAfterFailure);
    } else {
      record_failure(*ended.error, kGraceAfterFailure);
    }
  }

  void check_signs_of_life() {
    const std::optional<Error> stall = liveness_.check(launcher_, watched_seconds_, launcher_output());
    if (stall) record_failure(with_host(*stall, evidence_.world), kNoGrace);
  }

  void check_stop_signal() {
    if (!evidence_.is_complete) {
      evidence_.stop_signal = deferred_stop_.take();
    } else if (deferred_stop_.is_asked()) {
      // The signal stays pending, and stops whatever the command would do after this job.
      give_up_within(kGraceWhenAskedToStop);
    }
  }

  void record_failure(const Error& error, double grace_seconds) {
    if (!evidence_.first_failure) evidence_.first_failure = error;
    give_up_within(grace_seconds);
  }

  void give_up_within(double seconds) { give_up_at_ = std::min(give_up_at_, watched_seconds_ + seconds); }

  const Hosts& hosts_;
  Liveness liveness_;
  ResultWriter& writer_;
  Leftovers leftovers_;
  DeferredStop deferred_stop_;  ///< It stands before the launcher, so that no signal leaves that unattended.
  Redactor redact_;
  Process launcher_;
  EventDecoder stdout_decoder_;
  EventDecoder stderr_decoder_;
  EndEvidence evidence_;
  /// The clock for all time limits here: the seconds spent waiting for the launcher's output. Time for which
  /// this process was suspended or was writing results does not count, since it could hear no rank then.
  double watched_seconds_ = 0;
  /// The value of `watched_seconds_` at which `follow_job` stops waiting for the launcher.
  double give_up_at_ = std::numeric_limits<double>::max();
};

/// Shows the launcher's own text after a success. After a failure it goes only to the log, since the error
/// says what matters.
void report_launcher_output(const Supervisor& supervisor, bool has_job_failed, ResultWriter& writer) {
  const std::string_view output = trim(supervisor.launcher_output());
  if (has_job_failed) {
    writer.log_detail(output);
    return;
  }
  if (!output.empty()) writer.say(std::string(output));
  if (!supervisor.launcher_has_ended())
    writer.say("note: the job is complete, but its launcher has not ended, and is being stopped");
}

}  // namespace

void supervise(const Registry& registry, const Command& launcher, const Job& job, const Hosts& hosts,
               ResultWriter& writer) {
  adopt_orphans();
  Supervisor supervisor(registry, launcher, job, hosts, writer);
  Ended ended = supervisor.follow_job();
  try {
    report_launcher_output(supervisor, ended.error.has_value(), writer);
  } catch (const Error& error) {
    if (!ended.error) ended.error = error;
  }
  // The summary is written before the clean-up, since a scheduler that has sent SIGTERM will not wait long.
  writer.post(ended);
  supervisor.clean_up(ended.error.has_value());
}

}  // namespace feedbench

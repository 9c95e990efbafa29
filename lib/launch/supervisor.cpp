#include "supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "launch/launcher_output.hpp"
#include "os/descendants.hpp"
#include "rank/handover.hpp"
#include "rank/orders.hpp"

namespace feedbench {
namespace {

/// Of more output than this, the start and the end are kept.
constexpr size_t kMaxKeptOutputBytes = 256 * kKiB;

// The seconds that the launcher gets to end by itself.

/// After a rank has reported a failure or a stop signal.
constexpr double kGraceAfterFailure = 3;
/// After the job is complete, unless the stall timeout allows less.
constexpr double kGraceAfterSuccess = 60;
/// After the job is complete, once the user has asked to stop.
constexpr double kGraceWhenAskedToStop = 1;
/// After the order to stop, and again after each rank's steps that then arrive.
constexpr double kGraceToStopInOrder = 5;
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

}  // namespace

Supervisor::Supervisor(const Registry& registry, const Command& launcher, const JobLaunch& launch)
    : hosts_(launch.hosts),
      stops_in_order_(!launch.job.kind.empty() && registry.kind(launch.job.kind).stops_in_order),
      waits_for_start_(launch.job.options.waits_for_start),
      liveness_(launch.job.options.timeouts, are_all_local(launch.hosts)),
      writer_(launch.writer),
      leftovers_(registry, launch.job),
      redact_(launch.job.redactor()),
      launcher_(launcher) {
  for (const auto& [name, value] : launcher.secret_variables) redact_.add(value);
  launcher_.send(encode_handover({.job = launch.job, .planned_hosts = hosts_.size()}));
  if (stops_in_order_ || waits_for_start_) launcher_.keep_input_open();
}

void Supervisor::follow(Duration longest_wait) {
  if (!is_followed_) return;
  read_output(longest_wait);
  if (!has_job_ended() && !evidence_.stop_reason) check_signs_of_life();
  explain_slow_stop();
}

void Supervisor::end_following_if_over() {
  const bool is_over = launcher_has_ended() || watched_seconds_ >= give_up_at_;
  if (!is_followed_ || !is_over) return;
  is_followed_ = false;
  evidence_.launcher_status = launcher_.status();
  // This cannot wait for `clean_up`. The ranks of a killed launcher soon exit, and only their mappings show
  // which shared-memory files are theirs.
  if (launcher_.status().value_or(0) != 0) kill_orphans_of(launcher_);
  ended_ = {.error = explain_end(evidence_)};
}

void Supervisor::order_start() {
  // MPICH's launcher fails if input arrives for a rank that has ended.
  if (!is_ready_) return;
  is_running_ = true;
  launcher_.send({&kStartOrder, 1});
  launcher_.pump(Duration::zero());
}

bool Supervisor::has_job_ended() const {
  return evidence_.is_complete || evidence_.first_failure || evidence_.first_stopped_rank;
}

bool Supervisor::has_failed() const {
  return ended_.error || evidence_.first_failure || evidence_.first_stopped_rank ||
         evidence_.first_killed_rank;
}

bool Supervisor::has_ended_without_session_folder() const {
  const bool have_ranks_met = !evidence_.world.hosts.empty();
  return ended_.error && !have_ranks_met &&
         contains(evidence_.launcher_output, "call to mkdir was unable to create");
}

void Supervisor::stop(const Error& reason) {
  const bool is_second_call = evidence_.stop_reason.has_value();
  if (is_complete() && !is_second_call) {
    give_up_within(kGraceWhenAskedToStop);
    return;
  }
  if (is_second_call || !stops_in_order_ || !is_running_) {
    stop_at_once(reason);
    return;
  }
  evidence_.stop_reason = reason;
  launcher_.send({&kStopOrder, 1});
  give_up_within(kGraceToStopInOrder);
  constexpr double kUsualStopSeconds = 1.5;
  explain_stop_at_ = watched_seconds_ + kUsualStopSeconds;
}

void Supervisor::stop_at_once(const Error& reason) {
  evidence_.stop_reason = reason;
  give_up_within(kNoGrace);
}

void Supervisor::explain_slow_stop() {
  if (!explain_stop_at_ || watched_seconds_ < *explain_stop_at_ || has_job_ended()) return;
  explain_stop_at_.reset();
  if (evidence_.stop_reason.value_or(Error()).status > kExitSignal)
    Console().message(
        "Waiting for the ranks to hand in what they have measured; Ctrl-C again stops at once\n");
}

void Supervisor::report_end() {
  try {
    report_launcher_output();
  } catch (const Error& error) {
    if (!ended_.error) ended_.error = error;
  }
  writer_.post(ended_);
}

// After a failure the launcher's own text goes only to the log, since the error says what matters.
void Supervisor::report_launcher_output() {
  const std::string_view output = trim(evidence_.launcher_output);
  if (ended_.error) {
    writer_.log_detail(output);
    return;
  }
  if (!output.empty()) writer_.say(std::string(output));
  if (!launcher_has_ended())
    writer_.say("note: the job is complete, but its launcher has not ended, and is being stopped");
}

void Supervisor::clean_up() {
  const bool has_job_failed = ended_.error.has_value();
  const bool has_launcher_succeeded = launcher_.status() == 0;
  launcher_.signal(SIGTERM);
  // A suspended launcher acts on SIGTERM only once it runs again.
  launcher_.signal(SIGCONT);
  const double kill_at = watched_seconds_ + kGraceAfterSigterm;
  while (!launcher_has_ended() && watched_seconds_ < kill_at) read_output(kOutputPollInterval);
  launcher_.kill_group();
  if (has_job_failed || !has_launcher_succeeded) kill_orphans_of(launcher_);
  if (!has_job_failed) return;
  const std::optional<std::string> warning = leftovers_.remove_all();
  if (warning) Console().message("warning: " + *warning + "\n");
}

void Supervisor::read_output(Duration longest_wait) {
  launcher_.pump(longest_wait);
  const Instant now = Clock::now();
  watched_seconds_ += to_seconds(std::min<Duration>(now - last_look_, 2 * kOutputPollInterval));
  last_look_ = now;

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

void Supervisor::keep_output(const std::string& text) {
  std::string& kept = evidence_.launcher_output;
  kept += redact_(text);
  if (kept.size() <= kMaxKeptOutputBytes) return;
  const size_t excess = kept.size() - kMaxKeptOutputBytes;
  kept.erase(kMaxKeptOutputBytes / 2, excess);
}

void Supervisor::handle_events(EventDecoder& decoder, std::string& stream, std::string& other_text) {
  const std::vector<Event> events = decoder.take(stream, other_text);
  for (const Event& event : events) handle_event(event);
}

void Supervisor::handle_event(const Event& event) {
  // Several ranks may send `Ended`, and the writer is to get only the one that explains the end.
  if (const auto* ended = std::get_if<Ended>(&event)) {
    handle_ended(*ended);
    return;
  }
  if (const auto* joined = std::get_if<Joined>(&event)) handle_joined(*joined);
  if (const auto* alive = std::get_if<Alive>(&event))
    liveness_.record_sign_of_life(alive->rank, watched_seconds_);
  if (const auto* leftover = std::get_if<Leftover>(&event)) leftovers_.update(*leftover);
  if (std::holds_alternative<Started>(event) && !waits_for_start_) is_running_ = true;
  if (std::holds_alternative<Ready>(event)) is_ready_ = true;
  // The steps of many ranks may take longer to arrive than the grace period lasts.
  const bool is_handing_in = std::holds_alternative<StepRecords>(event) && evidence_.stop_reason;
  if (is_handing_in && !has_job_ended() && watched_seconds_ < give_up_at_)
    give_up_at_ = watched_seconds_ + kGraceToStopInOrder;
  writer_.post(event);
}

void Supervisor::handle_joined(const Joined& world) {
  evidence_.world = world;
  const std::optional<std::string> warning = warning_of_other_placement(hosts_, world);
  if (warning) writer_.post(Note{.kind = Note::Kind::kWarning, .text = *warning});
}

void Supervisor::handle_ended(const Ended& ended) {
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

void Supervisor::check_signs_of_life() {
  const std::optional<Error> stall = liveness_.check(launcher_, watched_seconds_, evidence_.launcher_output);
  if (stall) record_failure(with_host(*stall, evidence_.world), kNoGrace);
}

void Supervisor::record_failure(const Error& error, double grace_seconds) {
  if (!evidence_.first_failure) evidence_.first_failure = error;
  give_up_within(grace_seconds);
}

void Supervisor::give_up_within(double seconds) {
  give_up_at_ = std::min(give_up_at_, watched_seconds_ + seconds);
}

}  // namespace feedbench

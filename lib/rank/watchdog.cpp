#include "watchdog.hpp"

#include <unistd.h>

#include "os/descendants.hpp"
#include "rank/signs_of_life.hpp"

namespace feedbench {
namespace {

/// After this time SIGALRM ends a rank that is still reporting its error.
constexpr unsigned kFatalReportSeconds = 10;
/// It ends just before the second tick. Open MPI's launcher kills its ranks a second after SIGTERM, and the
/// summary must be written by then.
constexpr Duration kTimeToStopInOrder = (2 * WatchThread::kTick) - std::chrono::milliseconds(10);

}  // namespace

Watchdog::Watchdog(Activities& activities, int rank, RankEventSink& events)
    : activities_(activities),
      rank_(rank),
      events_(events),
      launcher_(getppid()),
      stalls_(activities),
      thread_([this](int stop_signal) { tick(stop_signal); }) {
  activities_.note_running();
}

void Watchdog::configure(Options options) {
  const std::lock_guard lock(mutex_);
  options_ = std::move(options);
}

void Watchdog::tick(int stop_signal) {
  activities_.note_running();
  check_stop_signal(stop_signal);
  check_launcher();

  std::unique_lock lock(mutex_);
  check_calls();
  check_neighbour();
  const Instant now = Clock::now();
  if (!is_sign_of_life_due(now)) return;
  next_sign_of_life_ = now + from_seconds(sign_of_life_interval(options_.timeout));
  // The write may block, and must not hold up `configure`.
  lock.unlock();
  events_.post_out_of_band(Alive{.rank = rank_});
}

void Watchdog::check_stop_signal(int new_signal) {
  if (new_signal != 0 && stop_signal_ == 0) {
    stop_signal_came_ = Clock::now();
    stop_signal_ = new_signal;
  }
  if (stop_signal_ == 0) return;

  std::unique_lock lock(mutex_);
  const bool may_go_on = options_.defers_stop && Clock::now() - stop_signal_came_ < kTimeToStopInOrder;
  lock.unlock();
  if (!may_go_on) exit_with(stopped_by(stop_signal_), rank_);
}

// This polls, since PR_SET_PDEATHSIG would also fire when only the launcher's spawning thread ends.
void Watchdog::check_launcher() {
  if (getppid() == launcher_) return;
  remove_mpi_files_of(getpid(), launcher_);
  exit_with(failure("its launcher has gone"), rank_);
}

void Watchdog::check_calls() {
  const std::optional<Error> stall = stalls_.check(options_.timeout, options_.timeout_setting);
  if (stall) exit_with(*stall, rank_);
}

void Watchdog::check_neighbour() {
  if (options_.timeout == 0 || options_.cluster == nullptr) return;
  const double limit_seconds = silence_limit(options_.timeout);
  const auto limit_ticks = static_cast<uint64_t>(limit_seconds / to_seconds(WatchThread::kTick));
  const std::optional<int> frozen_rank = options_.cluster->pulse(limit_ticks);
  if (frozen_rank) exit_with(frozen_process_error(limit_seconds), *frozen_rank);
}

bool Watchdog::is_sign_of_life_due(Instant now) const {
  return options_.sends_signs_of_life && options_.timeout != 0 && now >= next_sign_of_life_;
}

void Watchdog::exit_with(Error error, int rank) {
  error.rank = rank;
  error.host = hostname();
  // The report may get stuck too, on the same storage.
  alarm(kFatalReportSeconds);
  events_.report_fatal(error);
  _exit(error.status);
}

}  // namespace feedbench

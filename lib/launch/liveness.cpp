#include "liveness.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "launch/launcher_output.hpp"
#include "local_limits.hpp"
#include "os/descendants.hpp"

namespace feedbench {
namespace {

constexpr double kSuspendedScanSeconds = 0.5;
/// A host also falls silent when only its leader is frozen. Another rank of that host can then say so, and
/// gets this many seconds to do it first.
constexpr double kNeighbourHeadStartSeconds = 2;

/// The rank that a launcher has given a process. Nothing for a process of the launcher itself.
std::optional<uint64_t> rank_of_process(pid_t process) {
  const std::string open_mpi_rank = variable_of(process, "OMPI_COMM_WORLD_RANK");
  if (!open_mpi_rank.empty()) return parse_digits(open_mpi_rank);
  return parse_digits(variable_of(process, "PMI_RANK"));
}

Error suspended_process_error(pid_t process, double seconds) {
  Error error = frozen_process_error(seconds);
  const std::optional<uint64_t> rank = rank_of_process(process);
  if (rank) {
    error.rank = static_cast<int>(*rank);
    error.host = hostname();
  } else {
    error.cause = fmt::format("stalled: the launcher has not run for {:g} s", seconds);
  }
  return error;
}

}  // namespace

double Liveness::allowed_silence() const {
  return timeouts_.stall > 0 ? silence_limit(timeouts_.stall) : std::numeric_limits<double>::infinity();
}

void Liveness::scan_for_suspended_process(const Process& launcher, double now) {
  if (now < next_scan_) return;
  next_scan_ = now + kSuspendedScanSeconds;
  // Ranks that have met watch each other, but their reports cannot pass a launcher that is suspended.
  const bool can_ranks_report = have_ranks_met() && !is_stopped(launcher.pid());
  const std::optional<pid_t> found = can_ranks_report ? std::nullopt : find_stopped(launcher);
  if (found != suspended_) suspended_since_ = now;
  suspended_ = found;
}

Error Liveness::start_timeout_error(std::string_view launcher_output) const {
  const std::string cause = fmt::format("the ranks have not all met after {:g} s{}", timeouts_.start,
                                        quoted_output(launcher_output));
  if (!is_local_) return failure(ErrorCode::kStalled, cause, network_advice(network_links()));
  // A launcher that meets a limit usually fails, but sometimes hangs.
  const std::string shortage = local_shortage_advice();
  if (!shortage.empty())
    return failure(ErrorCode::kStalled, cause,
                   shortage + "; if start-up is only slow, raise " + Timeouts::start_setting());
  return failure(ErrorCode::kStalled, cause,
                 "check this host's load, memory and limits (ulimit -a); if start-up is only slow, raise " +
                     Timeouts::start_setting());
}

std::optional<Error> Liveness::find_silent_host(double now) const {
  // A host may have run for a whole interval after its last sign of life.
  const double limit =
      allowed_silence() + sign_of_life_interval(timeouts_.stall) + kNeighbourHeadStartSeconds;
  for (const auto& [leader, last_heard] : last_sign_of_life_) {
    if (now - last_heard < limit) continue;
    Error error =
        failure(ErrorCode::kStalled,
                fmt::format("stalled: no sign of life from that host for {:g} s", allowed_silence()),
                "check that it is up, and its network");
    error.rank = leader;
    return error;
  }
  return std::nullopt;
}

std::optional<Error> Liveness::check(const Process& launcher, double now, std::string_view launcher_output) {
  scan_for_suspended_process(launcher, now);
  const bool is_start_overdue = !have_ranks_met() && timeouts_.start > 0 && now > timeouts_.start;
  if (suspended_) {
    // A suspended process is the better explanation for a start that is overdue.
    const double suspended_seconds = now - suspended_since_;
    if (is_start_overdue || suspended_seconds >= allowed_silence())
      return suspended_process_error(*suspended_, std::round(suspended_seconds));
  }
  if (is_start_overdue) return start_timeout_error(launcher_output);
  return find_silent_host(now);
}

}  // namespace feedbench

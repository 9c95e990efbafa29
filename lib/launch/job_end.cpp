#include "job_end.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/advice.hpp"
#include "launch/launcher_output.hpp"
#include "local_limits.hpp"
#include "rank/crash.hpp"

namespace feedbench {
namespace {

/// The rank that a report is about. Hydra gives only a pid, which several hosts may have, and a host name,
/// which may differ from the host's own. So the name decides only between ranks that have the pid.
int reported_rank(const LauncherReport& report, const Joined& world) {
  int found = report.error.rank;
  for (const HostRanks& host : world.hosts) {
    const bool is_reported_host = host.facts.hostname == report.error.host;
    for (const int rank : host.ranks) {
      if (world.pids[rank] == report.pid && (found < 0 || is_reported_host)) found = rank;
    }
  }
  return found;
}

/// Puts advice on this machine's shortages before the error's own fix. For an end that no rank has explained.
Error with_shortage_advice(Error error) {
  const std::string advice = local_shortage_advice();
  if (advice.empty()) return error;
  error.fix = error.fix.empty() ? advice : advice + "; otherwise " + error.fix;
  return error;
}

/// Appends the stack trace that the error's rank has printed, if it has crashed.
Error with_stack_trace(Error error, const std::string& launcher_output) {
  const std::string prefix = stack_trace_prefix(error.rank);
  for (const auto& line : split(launcher_output, "\n")) {
    if (line.starts_with(prefix)) error.cause += "\n" + line;
  }
  return error;
}

/// For a rank of whose death only Open MPI's state lines tell. Until the ranks have met, its host is taken to
/// be this machine.
Error killed_at_start_error(int rank, const Joined& world) {
  Error error = killed_rank_error("a signal as the job was starting");
  error.rank = rank;
  error.host = hostname();
  return with_host(error, world);
}

/// Open MPI's launcher kills itself when a rank dies while others are being started. Otherwise someone else
/// has killed it, and what the ranks have reported since is only a consequence.
Error explain_killed_launcher(const EndEvidence& evidence) {
  if (!evidence.first_killed_rank) return failure("the launcher was killed by " + signal_name(SIGKILL));
  const int rank = *evidence.first_killed_rank;
  if (evidence.first_failure && evidence.first_failure->rank == rank)
    return with_stack_trace(*evidence.first_failure, evidence.launcher_output);
  return killed_at_start_error(rank, evidence.world);
}

/// Open MPI prints this as it ends a job in which one of its calls has failed.
bool has_mpi_failed_at_start(const EndEvidence& evidence) {
  return evidence.world.hosts.empty() && contains(evidence.launcher_output, "MPI_ERRORS_ARE_FATAL");
}

Error mpi_start_error(const EndEvidence& evidence) {
  return failure(
      "MPI could not connect the ranks" + quoted_output(evidence.launcher_output),
      "check its settings, in OMPI_MCA_ variables and in ~/.openmpi/mca-params.conf on each host. Open "
      "MPI takes a comment or a Windows line end after a value for a part of that value");
}

Error unexplained_exit_error(const EndEvidence& evidence) {
  Error error =
      failure(fmt::format("the launcher exited with status {} before the job had ended{}",
                          evidence.launcher_status.value_or(-1), quoted_output(evidence.launcher_output)),
              feedbench_command("doctor") + " checks the hosts, and " + by_program("--dry-run", "--verbose") +
                  " shows the launcher's command");
  if (evidence.world.hosts.empty() && contains(lower(evidence.launcher_output), "option")) {
    error.fix +=
        ". If the launcher refuses an option, as HPE's does, start the ranks yourself: put the launcher "
        "and its own options in front of this command";
  }
  return error;
}

}  // namespace

Error with_host(Error error, const Joined& world) {
  for (const HostRanks& host : world.hosts) {
    if (std::ranges::binary_search(host.ranks, error.rank)) error.host = host.facts.hostname;
  }
  return error;
}

std::optional<Error> explain_end(const EndEvidence& evidence) {
  if (evidence.stop_reason) return evidence.stop_reason;
  const std::optional<LauncherReport> report = read_launcher_report(evidence.launcher_output);
  // A launcher also has this status when it passes on that of a killed rank, but then it prints a report.
  if (evidence.launcher_status == kExitSignal + SIGKILL && !report) return explain_killed_launcher(evidence);
  // The launcher may hang once MPI has failed, and then the start timeout is not the cause.
  const bool has_stalled = evidence.first_failure && evidence.first_failure->code == ErrorCode::kStalled;
  if (has_stalled && has_mpi_failed_at_start(evidence))
    return with_shortage_advice(mpi_start_error(evidence));
  if (evidence.first_failure) return with_stack_trace(*evidence.first_failure, evidence.launcher_output);
  if (has_mpi_failed_at_start(evidence) && !evidence.first_killed_rank)
    return with_shortage_advice(mpi_start_error(evidence));
  if (report) {
    Error error = report->error;
    error.rank = reported_rank(*report, evidence.world);
    return with_shortage_advice(with_host(error, evidence.world));
  }
  // The launcher may hang before its report, having signalled the other ranks.
  if (evidence.first_killed_rank)
    return with_shortage_advice(killed_at_start_error(*evidence.first_killed_rank, evidence.world));
  // When one rank dies the launcher signals the rest, so a signal is the cause only if nothing else is.
  if (evidence.first_stopped_rank) return evidence.first_stopped_rank;
  if (evidence.is_complete && evidence.launcher_status.value_or(0) == 0) return std::nullopt;
  // In MPI_Finalize a rank waits only 2 s for Open MPI's launcher, which a busy disk can hold up for longer.
  // The launcher then complains of a rank that has done all its work, and exited with 0.
  if (evidence.is_complete && contains(evidence.launcher_output, "exiting improperly")) return std::nullopt;
  return with_shortage_advice(unexplained_exit_error(evidence));
}

}  // namespace feedbench

#include "launch/launcher_output.hpp"

#include <fmt/format.h>

#include <csignal>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

constexpr int kUnknownRank = -1;
constexpr size_t kMaxQuotedOutputBytes = 4 * kKiB;

/// The rest of `text` from the first `phrase` on. Empty if the phrase does not occur.
std::string_view starting_at(std::string_view text, std::string_view phrase) {
  const size_t start = text.find(phrase);
  return start == std::string_view::npos ? std::string_view() : text.substr(start);
}

/// The word that follows the first `phrase`, without a final full stop. Empty if there is none.
std::string word_after(std::string_view text, std::string_view phrase) {
  // Enough for the longest host name.
  constexpr size_t kMaxWordBytes = 300;
  const std::string_view rest = starting_at(text, phrase);
  if (rest.empty()) return {};
  const Strings words = split(rest.substr(phrase.size(), kMaxWordBytes), " \t\n)]");
  if (words.empty()) return {};
  std::string word = words.front();
  while (word.ends_with('.')) word.pop_back();
  return word;
}

std::optional<int> number_after(std::string_view text, std::string_view phrase) {
  const std::optional<uint64_t> number = parse_digits(word_after(text, phrase));
  if (!number) return std::nullopt;
  return static_cast<int>(*number);
}

/// The rank in the first of Open MPI's process names, which is 2 in "[[30961,1],2]".
int rank_in_process_name(std::string_view text) { return number_after(text, "],").value_or(kUnknownRank); }

/// Open MPI: "mpiexec noticed that process rank 1 with PID 0 on node a exited on signal 9 (Killed)."
/// Version 5 breaks the line before "signal".
std::optional<LauncherReport> read_open_mpi_signal(std::string_view output) {
  const std::string_view text = starting_at(output, "noticed that process rank");
  const std::optional<int> signal = number_after(starting_at(text, " exited on"), "signal");
  if (!signal) return std::nullopt;
  Error error = killed_rank_error(signal_name(*signal));
  error.rank = number_after(text, "process rank").value_or(kUnknownRank);
  error.host = word_after(text, "on node");
  return LauncherReport{.error = error};
}

/// Hydra: "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES", "PID 123 RUNNING AT a", "EXIT CODE: 9".
std::optional<LauncherReport> read_hydra_signal(std::string_view output) {
  const std::string_view text = starting_at(output, "BAD TERMINATION");
  // The code is a raw wait status or, for a rank that exited by itself, its exit status.
  const int code = number_after(text, "EXIT CODE:").value_or(0);
  const bool is_signal = code > 0 && code < kExitSignal;
  if (!is_signal) return std::nullopt;
  Error error = killed_rank_error(signal_name(code));
  error.host = word_after(text, "RUNNING AT");
  // Hydra ends a host's other ranks with SIGKILL too, and on a busy host sometimes reports one of those.
  if (code == SIGKILL) error.cause += "; MPICH's launcher may have named another rank of that host";
  return LauncherReport{.error = error, .pid = number_after(text, "PID").value_or(0)};
}

/// Intel MPI has a box for each rank of the host: "RANK 1 PID 123 RUNNING AT a", "KILLED BY SIGNAL: 9".
std::optional<LauncherReport> read_intel_mpi_signal(std::string_view output) {
  constexpr std::string_view kBoxTitle = "BAD TERMINATION";
  std::vector<LauncherReport> reports;
  for (std::string_view rest = starting_at(output, kBoxTitle); !rest.empty();) {
    const std::string_view next = starting_at(rest.substr(kBoxTitle.size()), kBoxTitle);
    const std::string_view box = rest.substr(0, rest.size() - next.size());
    rest = next;
    const std::optional<int> signal = number_after(box, "KILLED BY SIGNAL:");
    if (!signal) continue;
    Error error = killed_rank_error(signal_name(*signal));
    error.rank = number_after(box, "RANK").value_or(kUnknownRank);
    error.host = word_after(box, "RUNNING AT");
    // The launcher ends the other ranks with SIGKILL, so any other signal is the cause.
    if (*signal != SIGKILL) return LauncherReport{.error = error};
    reports.push_back({.error = error});
  }
  if (reports.empty()) return std::nullopt;
  // If all have SIGKILL, only the host is known.
  if (reports.size() > 1) reports.front().error.rank = kUnknownRank;
  return reports.front();
}

/// Open MPI: "Remote daemon: [[30961,0],1] on node a".
std::optional<LauncherReport> read_open_mpi_lost_host(std::string_view output) {
  const std::string_view text = starting_at(output, "Remote daemon:");
  if (text.empty()) return std::nullopt;
  Error error = failure("the launcher lost contact with it", "check that it is up, and its network");
  error.host = word_after(text, "on node");
  return LauncherReport{.error = error};
}

/// Open MPI: "Process name: [[30961,1],2]", "Exit code: 1". A code of 128 + N is left out, since that is a
/// rank that has obeyed a stop signal.
std::optional<LauncherReport> read_open_mpi_exit(std::string_view output) {
  const std::string_view text = starting_at(output, "Process name:");
  const std::optional<int> code = number_after(text, "Exit code:");
  if (!code || *code >= kExitSignal) return std::nullopt;
  Error error =
      failure(fmt::format("exited with status {} and no message of its own; the launcher's output:\n{}",
                          word_after(text, "Exit code:"), trim(output)));
  error.rank = rank_in_process_name(text);
  return LauncherReport{.error = error};
}

}  // namespace

std::optional<LauncherReport> read_launcher_report(const std::string& output) {
  for (const auto read : {read_open_mpi_signal, read_intel_mpi_signal, read_hydra_signal,
                          read_open_mpi_lost_host, read_open_mpi_exit}) {
    std::optional<LauncherReport> report = read(output);
    if (report) return report;
  }
  return std::nullopt;
}

std::optional<int> take_state_lines(std::string& output) {
  std::optional<int> killed_rank;
  std::string other_lines;
  // Open MPI 5 ends some messages with a zero byte.
  for (const auto& line : split(output, std::string_view("\n\0", 2))) {
    // Its launcher says this when ssh was the quicker to make the same call.
    if (contains(line, "plm:ssh: Warning: setpgid(")) continue;
    // [host:123] [[30961,0],0] ACTIVATE PROC [[30961,1],2] STATE ABORTED BY SIGNAL AT file.c:1746
    const bool is_state = line.starts_with('[') && contains(line, " ACTIVAT") && contains(line, " STATE ");
    if (!is_state) {
      other_lines += line + "\n";
    } else if (!killed_rank && contains(line, "STATE ABORTED BY SIGNAL")) {
      killed_rank = rank_in_process_name(starting_at(line, " PROC "));
    }
  }
  output = std::move(other_lines);
  return killed_rank;
}

Error killed_rank_error(std::string_view how) {
  return failure(
      fmt::format("killed by {}", how),
      "unless someone killed it, look in that host's kernel log (dmesg) for the out-of-memory killer");
}

std::string quoted_output(std::string_view output) {
  const std::string_view text = trim(output);
  if (text.empty()) return {};
  return fmt::format("; the launcher's output:\n{}", text.substr(0, kMaxQuotedOutputBytes));
}

}  // namespace feedbench

// A rank that is killed outright cannot speak for itself, so its fate is read from the launcher's words.

#include <fmt/core.h>

#include <csignal>

#include "launch/launcher.hpp"

namespace feedbench {
namespace {

/// The word that follows the first `phrase`, without a final full stop.
std::string word_after(std::string_view text, std::string_view phrase) {
  const size_t at = text.find(phrase);
  if (at == std::string_view::npos) return {};
  const Strings words = split(text.substr(at + phrase.size(), 300), " \t\n)]");
  return words.empty() ? "" : words[0].substr(0, words[0].find_last_not_of('.') + 1);
}

int number_after(std::string_view text, std::string_view phrase, int otherwise) {
  const auto number = parse_digits(word_after(text, phrase));
  return number ? static_cast<int>(*number) : otherwise;
}

std::string_view from(std::string_view text, std::string_view phrase) {
  return text.substr(std::min(text.find(phrase), text.size()));
}

Error killed_by(int signal) {
  return failure(
      "killed by " + signal_name(signal),
      "unless someone killed it, look in that host's kernel log (dmesg) for the out-of-memory killer");
}

}  // namespace

std::optional<int> take_state_lines(std::string& output) {
  std::optional<int> dead;
  std::string rest;
  for (const auto& line : split(output, "\n")) {
    // [host:123] [[30961,0],0] ACTIVATE PROC [[30961,1],2] STATE ABORTED BY SIGNAL AT file.c:1746
    const bool is_state = line.starts_with('[') && contains(line, " ACTIVAT") && contains(line, " STATE ");
    if (!is_state) rest.append(line).append("\n");
    if (is_state && !dead && contains(line, "STATE ABORTED BY SIGNAL"))
      dead = number_after(from(line, " PROC "), "],", -1);
  }
  output = std::move(rest);
  return dead;
}

std::optional<LauncherReport> read_launcher_report(const std::string& output) {
  if (const auto text = from(output, "noticed that process rank"); contains(text, "exited on signal")) {
    LauncherReport report{killed_by(number_after(text, "exited on signal", 0))};
    report.error.rank = number_after(text, "process rank", -1);
    report.error.host = word_after(text, "on node");
    return report;
  }
  if (const auto text = from(output, "BAD TERMINATION"); !text.empty()) {
    const int code = number_after(text, "EXIT CODE:", 0);
    // Hydra gives a raw wait status or, for a rank that exited by itself, its exit status.
    if (code > 0 && code < kExitSignal) {
      LauncherReport report{killed_by(code), number_after(text, "PID", 0)};
      report.error.host = word_after(text, "RUNNING AT");
      // Hydra ends a host's other ranks with SIGKILL too, and on a busy host sometimes reports one of those.
      if (code == SIGKILL)
        report.error.cause += "; MPICH's launcher may have named another rank of that host";
      return report;
    }
  }
  if (const auto text = from(output, "Remote daemon:"); !text.empty()) {
    LauncherReport report{
        failure("the launcher lost contact with it", "check that it is up, and its network")};
    report.error.host = word_after(text, "on node");
    return report;
  }
  if (const auto text = from(output, "Process name:");
      number_after(text, "Exit code:", kExitSignal) < kExitSignal) {
    LauncherReport report{
        failure(fmt::format("exited with status {} and no message of its own; the launcher's output:\n{}",
                            word_after(text, "Exit code:"), trim(output)))};
    report.error.rank = number_after(text, "],", -1);
    return report;
  }
  return std::nullopt;
}

}  // namespace feedbench

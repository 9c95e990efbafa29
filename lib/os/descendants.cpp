#include "os/descendants.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "base/ownership.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  for (const auto& thread : names_in(fmt::format("/proc/{}/task", process))) {
    const std::string listed =
        read_file(fmt::format("/proc/{}/task/{}/children", process, thread)).value_or("");
    for (const auto& child : split(listed)) children.push_back(std::stoi(child));
  }
  return children;
}

std::optional<pid_t> find_stopped_from(pid_t process) {
  if (is_stopped(process)) return process;
  for (const pid_t child : children_of(process)) {
    const std::optional<pid_t> stopped = find_stopped_from(child);
    if (stopped) return stopped;
  }
  return std::nullopt;
}

/// Reaps those of `children` that have ended, and returns the rest.
std::set<pid_t> reap_ended(const std::set<pid_t>& children) {
  std::set<pid_t> running;
  for (const pid_t child : children) {
    const pid_t reaped = waitpid(child, nullptr, WNOHANG);
    if (reaped == 0) running.insert(child);
  }
  return running;
}

/// Open MPI's files of one job, known from what its processes have mapped.
class MpiFiles {
 public:
  /// Notes the files of `process`, which must still be running.
  void add_mapped_by(pid_t process, pid_t launcher) {
    for (const auto& mapping : lines_of(fmt::format("/proc/{}/maps", process))) {
      // A mapped file's path is the last column.
      const size_t path_start = mapping.find('/');
      if (path_start == std::string::npos) continue;
      const std::string path = mapping.substr(path_start);
      add_if_segment(path);
      add_if_in_session_folder(path, launcher);
    }
  }

  /// Removes the session folders, and all shared-memory segments of the job.
  void remove() const {
    for (const auto& folder : folders_) remove_own_tree(folder);
    for (const auto& name : names_in("/dev/shm")) {
      const std::string path = "/dev/shm/" + name;
      if (segment_stems_.contains(without_number(path))) remove_own_tree(path);
    }
  }

 private:
  void add_if_segment(const std::string& path) {
    // The names of a job's segments differ only in the number at their end.
    for (const char* prefix : {"/dev/shm/vader_segment.", "/dev/shm/sm_segment."}) {
      if (path.starts_with(prefix)) segment_stems_.insert(without_number(path));
    }
  }

  /// The launcher's session folder is TMPDIR/ompi.HOST.UID/pid.PID.
  void add_if_in_session_folder(const std::string& path, pid_t launcher) {
    const std::string session = fmt::format("/pid.{}", launcher);
    const size_t session_start = path.find(session + "/");
    if (session_start == std::string::npos) return;
    const size_t parent_start = path.rfind('/', session_start - 1);
    if (contains(path.substr(parent_start), "/ompi."))
      folders_.insert(path.substr(0, session_start + session.size()));
  }

  static std::string without_number(const std::string& path) { return path.substr(0, path.rfind('.')); }

  std::set<std::string> segment_stems_;
  std::set<std::string> folders_;
};

}  // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1UL); }

void kill_orphans_of(const Process& ancestor) {
  // A process that waits for a dead mount may never end.
  constexpr std::chrono::seconds kLongestWait(2);
  constexpr std::chrono::milliseconds kPollInterval(10);
  const Instant deadline = Clock::now() + kLongestWait;
  // The children that were killed and not yet reaped. Until then no other process can get their ids.
  std::set<pid_t> dying;
  MpiFiles files;
  // Each death makes that process's own children orphans, which the next round finds.
  while (Clock::now() < deadline) {
    for (const pid_t child : children_of(getpid())) {
      const bool descends = getsid(child) == ancestor.pid() || !variable_of(child, ancestor.mark()).empty();
      if (!descends || child == ancestor.pid() || dying.contains(child)) continue;
      files.add_mapped_by(child, ancestor.pid());
      kill(child, SIGKILL);
      dying.insert(child);
    }
    if (dying.empty()) break;
    sleep_until(Clock::now() + kPollInterval);
    dying = reap_ended(dying);
  }
  files.remove();
}

void remove_mpi_files_of(pid_t process, pid_t launcher) {
  MpiFiles files;
  files.add_mapped_by(process, launcher);
  files.remove();
}

void signal_child(pid_t child, int signal) { kill(child, signal); }

std::vector<pid_t> family_of(pid_t process) {
  std::vector<pid_t> family{process};
  for (size_t next = 0; next < family.size(); ++next) {
    for (const pid_t child : children_of(family[next])) family.push_back(child);
  }
  return family;
}

std::string program_of(pid_t process) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), ignored);
}

bool is_stopped(pid_t process) {
  // The state follows the program's name, which is in parentheses and may hold anything. T is stopped.
  const std::string status = read_file(fmt::format("/proc/{}/stat", process)).value_or("");
  return !status.empty() && status.substr(status.rfind(')')).starts_with(") T");
}

std::optional<pid_t> find_stopped(const Process& child) {
  return child.status() ? std::nullopt : find_stopped_from(child.pid());
}

std::string variable_of(pid_t process, std::string_view name) {
  const std::string start = fmt::format("{}=", name);
  const std::string variables = read_file(fmt::format("/proc/{}/environ", process)).value_or("");
  for (const auto& variable : split(variables, std::string_view("\0", 1))) {
    if (variable.starts_with(start)) return variable.substr(start.size());
  }
  return {};
}

uint64_t bytes_moved_by(pid_t process) {
  uint64_t bytes = 0;
  for (const auto& [name, value] : properties_in(fmt::format("/proc/{}/io", process))) {
    if (name == "rchar" || name == "wchar") bytes += parse_digits(value).value_or(0);
  }
  return bytes;
}

}  // namespace feedbench

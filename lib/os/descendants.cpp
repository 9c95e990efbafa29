#include "os/descendants.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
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
    if (const auto stopped = find_stopped_from(child)) return stopped;
  }
  return std::nullopt;
}

/// Open MPI's files of one job, known from what its processes have mapped.
class MpiFiles {
 public:
  void add_those_of(pid_t process, pid_t launcher) {
    // The launcher's own folder is TMPDIR/ompi.HOST.UID/pid.PID.
    const std::string session = fmt::format("/pid.{}/", launcher);
    for (const auto& mapping : lines_of(fmt::format("/proc/{}/maps", process))) {
      const std::string path = mapping.substr(std::min(mapping.find('/'), mapping.size()));
      // The names of a job's segments differ only in the number at their end.
      for (const char* kind : {"/dev/shm/vader_segment.", "/dev/shm/sm_segment.", "/dev/shm/osc_sm."}) {
        if (path.starts_with(kind)) segment_stems_.insert(without_number(path));
      }
      const size_t end = path.find(session);
      if (end != std::string::npos && contains(path.substr(path.rfind('/', end - 1)), "/ompi."))
        folders_.insert(path.substr(0, end + session.size() - 1));
    }
  }

  void remove() const {
    for (const auto& folder : folders_) remove_own_tree(folder);
    for (const auto& name : names_in("/dev/shm")) {
      const std::string path = "/dev/shm/" + name;
      if (segment_stems_.contains(without_number(path))) remove_own_tree(path);
    }
  }

 private:
  static std::string without_number(const std::string& path) { return path.substr(0, path.rfind('.')); }

  std::set<std::string> segment_stems_;
  std::set<std::string> folders_;
};

}  // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1UL); }

void kill_orphans_of(const Process& ancestor) {
  // A process that waits for a dead mount may never end.
  const Instant deadline = Clock::now() + std::chrono::seconds(2);
  // A child keeps its id until it is reaped, so no stranger can get one of these.
  std::set<pid_t> dying;
  MpiFiles files;
  while (Clock::now() < deadline) {
    for (const pid_t child : children_of(getpid())) {
      const bool descends = getsid(child) == ancestor.pid() || !variable_of(child, ancestor.mark()).empty();
      if (!descends || child == ancestor.pid() || dying.contains(child)) continue;
      files.add_those_of(child, ancestor.pid());
      kill(child, SIGKILL);
      dying.insert(child);
    }
    if (dying.empty()) break;
    sleep_until(Clock::now() + std::chrono::milliseconds(10));
    std::erase_if(dying, [](pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; });
  }
  files.remove();
}

void remove_mpi_files_of(pid_t process, pid_t launcher) {
  MpiFiles files;
  files.add_those_of(process, launcher);
  files.remove();
}

bool is_stopped(pid_t process) {
  // The state follows the program's name, which is in brackets and may hold anything.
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

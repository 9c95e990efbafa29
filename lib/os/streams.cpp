#include "os/streams.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "proc.hpp"

namespace feedbench {
namespace {

/// What one of a process's standard streams is open on.
struct StreamTarget {
  dev_t device = 0;
  ino_t inode = 0;
  bool is_pipe = false;
  bool is_terminal = false;

  /// Whether a launcher may be at the other end. It gives a rank pipes or a terminal of its own making.
  [[nodiscard]] bool may_be_forwarded() const { return is_pipe || is_terminal; }
};

/// The target of a link in /proc, or the empty path if it cannot be read.
std::filesystem::path target_of_link(const std::string& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

std::optional<StreamTarget> stream_target(pid_t process, int stream) {
  const std::string link = fmt::format("/proc/{}/fd/{}", process, stream);
  struct stat status{};
  if (stat(link.c_str(), &status) != 0) return std::nullopt;
  // isatty would need the other process's terminal to be opened.
  const std::string name = target_of_link(link);
  return StreamTarget{.device = status.st_dev,
                      .inode = status.st_ino,
                      .is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode),
                      .is_terminal = name.starts_with("/dev/pts/") || name.starts_with("/dev/tty")};
}

bool streams_meet_in(pid_t process) {
  const std::optional<StreamTarget> output = stream_target(process, STDOUT_FILENO);
  const std::optional<StreamTarget> errors = stream_target(process, STDERR_FILENO);
  if (!output || !errors) return false;
  const bool are_one = output->device == errors->device && output->inode == errors->inode;
  return are_one || (output->is_pipe && errors->is_terminal);
}

/// 0 for a process that has no parent or has gone.
pid_t parent_process(pid_t process) {
  const Properties status = properties_in(fmt::format("/proc/{}/status", process));
  const auto parent = std::ranges::find(status, "PPid", &Properties::value_type::first);
  return parent == status.end() ? 0 : static_cast<pid_t>(parse_digits(parent->second).value_or(0));
}

/// The nearest ancestor that is the launcher of Open MPI 4 or 5, or of MPICH and its relatives.
std::optional<pid_t> launcher_among_ancestors() {
  for (pid_t process = getppid(); process > 0; process = parent_process(process)) {
    // The stem of "mpiexec.hydra" is "mpiexec".
    const std::string program = target_of_link(fmt::format("/proc/{}/exe", process)).stem();
    if (has({"mpirun", "mpiexec", "orterun", "prterun", "prte"}, program)) return process;
  }
  return std::nullopt;
}

}  // namespace

bool standard_streams_meet() {
  const pid_t self = getpid();
  const auto may_be_forwarded = [&](int stream) {
    return stream_target(self, stream).value_or(StreamTarget()).may_be_forwarded();
  };
  if (streams_meet_in(self)) return true;
  if (!may_be_forwarded(STDOUT_FILENO) || !may_be_forwarded(STDERR_FILENO)) return false;
  const std::optional<pid_t> launcher = launcher_among_ancestors();
  return launcher && streams_meet_in(*launcher);
}

size_t unread_bytes(int descriptor) {
  const bool is_pipe = fcntl(descriptor, F_GETPIPE_SZ) > 0;
  int bytes = 0;
  if (!is_pipe || ioctl(descriptor, FIONREAD, &bytes) != 0) return 0;
  return bytes;
}

}  // namespace feedbench

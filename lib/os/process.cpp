#include "os/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/redactor.hpp"

namespace feedbench {
namespace {

using std::chrono::milliseconds;

/// How long the constructor waits to hear whether `exec` has worked.
constexpr milliseconds kExecWait(1000);
/// How long to wait for a killed child. A process that waits for a dead mount may never end.
constexpr std::chrono::seconds kKillWait(2);
/// How often to ask whether a child has ended, when no pipe would tell.
constexpr milliseconds kExitPollInterval(1);
/// The most of its input that a child gets in one read. Open MPI 5 drops any block above 4 KiB that it has
/// read for a rank on another host.
constexpr size_t kInputBlockBytes = 2 * kKiB;
/// The exit statuses that a shell gives to a command that it cannot run, and to one that it cannot find.
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

/// Both ends of a new pipe. They close on `exec`.
struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("create", "a pipe");
    read_end = Descriptor(ends[0]);
    write_end = Descriptor(ends[1]);
  }
  Descriptor read_end;
  Descriptor write_end;
};

/// The pipes between this process and a child.
struct ChildPipes {
  Pipe input;
  Pipe output;
  Pipe errors;
  Pipe exec_result;  ///< Carries the `errno` of a failed `exec`. One that works closes the pipe.
};

/// The null-terminated array that `exec` takes. It points into `strings`.
std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// This process's environment with the command's variables, as NAME=VALUE.
Strings environment_for(const Command& command) {
  std::map<std::string, std::string> variables = command.variables;
  variables.insert(command.secret_variables.begin(), command.secret_variables.end());
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!variables.contains(name) && !has(command.withheld_variables, name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

/// Runs in the child after `fork`. The parent has other threads, so nothing here may allocate or take a lock.
[[noreturn]] void exec_in_child(const ChildPipes& pipes, pid_t parent, char* const* argv, char* const* envp) {
  // The parent blocks the stop signals and ignores SIGPIPE, and `exec` would pass both on.
  sigset_t no_signals;
  sigemptyset(&no_signals);
  sigprocmask(SIG_SETMASK, &no_signals, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(pipes.input.read_end.get(), STDIN_FILENO);
  dup2(pipes.output.write_end.get(), STDOUT_FILENO);
  dup2(pipes.errors.write_end.get(), STDERR_FILENO);
  // A parent that died before the prctl call sends no SIGTERM, so then the program must not start.
  if (getppid() == parent) execvpe(argv[0], argv, envp);
  const int exec_errno = errno;
  const ssize_t written = write(pipes.exec_result.write_end.get(), &exec_errno, sizeof exec_errno);
  _exit(written < 0 ? kExitCannotRun : kExitNotFound);
}

/// The error for a `fork` that has just failed.
Error fork_failure(const std::string& program) {
  const bool is_over_limit = errno == EAGAIN;
  Error error = system_failure("start", program);
  if (is_over_limit) error.fix = "raise the limit on processes (ulimit -u, or the cgroup's pids.max)";
  return error;
}

/// The `errno` of the child's `exec`, if that fails within `kExecWait`. A child that is stopped before its
/// `exec`, or whose program lies on a dead mount, counts as started, and is left to the caller's own time
/// limits.
std::optional<int> wait_for_exec_error(const Descriptor& exec_result) {
  pollfd wanted{.fd = exec_result.get(), .events = POLLIN};
  if (poll(&wanted, 1, kExecWait.count()) <= 0) return std::nullopt;
  int exec_errno = 0;
  if (read(exec_result.get(), &exec_errno, sizeof exec_errno) <= 0) return std::nullopt;
  return exec_errno;
}

/// Reads once from `pipe` and appends the bytes to `into`. Closes the pipe at its end, or after an error.
void receive(Descriptor& pipe, std::string& into) {
  std::array<char, 64 * kKiB> buffer{};
  const ssize_t got = read(pipe.get(), buffer.data(), buffer.size());
  if (got > 0) {
    into.append(buffer.data(), got);
  } else if (got == 0 || errno != EINTR) {
    pipe = Descriptor();
  }
}

}  // namespace

// This uses fork and exec because posix_spawn cannot do two things:
// - It has no attribute for PR_SET_PDEATHSIG, which only the child itself can set. Without that, the launcher
//   and its ranks would go on loading the storage after feedbench has been killed with SIGKILL.
// - It suspends the caller until the child's exec has returned, which is never if the program lies on a dead
//   mount or the child is stopped first.
Process::Process(const Command& command) : mark_(fmt::format("FEEDBENCH_CHILD_{:016X}", fresh_seed())) {
  ChildPipes pipes;
  Strings words = command.words;
  Strings variables = environment_for(command);
  variables.push_back(mark_ + "=1");
  const auto argv = pointers_to(words);
  const auto envp = pointers_to(variables);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw fork_failure(words[0]);
  if (pid_ == 0) exec_in_child(pipes, parent, argv.data(), envp.data());

  // The pipe can end only once this process has closed its copy of the writing end.
  pipes.exec_result.write_end = Descriptor();
  const std::optional<int> exec_errno = wait_for_exec_error(pipes.exec_result.read_end);
  if (exec_errno) {
    waitpid(pid_, nullptr, 0);
    errno = *exec_errno;
    Error error = system_failure("start", words[0]);
    error.fix = "install it, or give its full path";
    throw error;
  }
  input_pipe_ = std::move(pipes.input.write_end);
  output_pipe_ = std::move(pipes.output.read_end);
  error_pipe_ = std::move(pipes.errors.read_end);
  fcntl(input_pipe_.get(), F_SETFL, O_NONBLOCK);
  // With O_DIRECT, each of the child's reads gives what one write has sent. A kernel that refuses this call
  // leaves the first in force.
  fcntl(input_pipe_.get(), F_SETFL, O_NONBLOCK | O_DIRECT);
}

Process::~Process() { kill_group(); }

void Process::kill_group() {
  if (status_) return;
  // Until the child has called setsid, it has no process group of its own.
  if (kill(-pid_, SIGKILL) != 0) kill(pid_, SIGKILL);
  const Instant deadline = Clock::now() + kKillWait;
  while (waitpid(pid_, nullptr, WNOHANG) == 0 && Clock::now() < deadline)
    sleep_until(Clock::now() + kExitPollInterval);
  status_ = kExitSignal + SIGKILL;
}

void Process::signal(int number) const {
  if (!status_) kill(pid_, number);
}

void Process::write_input(short poll_events) {
  const bool child_has_closed_input = (poll_events & POLLERR) != 0;
  if (child_has_closed_input) {
    unsent_.clear();
    return;
  }
  const ssize_t sent = write(input_pipe_.get(), unsent_.data(), std::min(unsent_.size(), kInputBlockBytes));
  if (sent < 0) {
    unsent_.clear();
  } else {
    unsent_.erase(0, sent);
  }
}

bool Process::transfer(Duration timeout) {
  if (unsent_.empty() && !keeps_input_open_) input_pipe_ = Descriptor();
  // poll ignores a closed pipe, whose descriptor is -1.
  std::array pipes{pollfd{.fd = unsent_.empty() ? -1 : input_pipe_.get(), .events = POLLOUT},
                   pollfd{.fd = output_pipe_.get(), .events = POLLIN},
                   pollfd{.fd = error_pipe_.get(), .events = POLLIN}};
  const auto timeout_ms = static_cast<int>(std::chrono::ceil<milliseconds>(timeout).count());
  if (poll(pipes.data(), pipes.size(), timeout_ms) <= 0) return false;
  const auto& [input_poll, output_poll, error_poll] = pipes;
  if (input_poll.revents != 0) write_input(input_poll.revents);
  if (output_poll.revents != 0) receive(output_pipe_, output);
  if (error_poll.revents != 0) receive(error_pipe_, errors);
  return true;
}

void Process::pump(Duration timeout) {
  if (status_) return;
  // Once the child has closed both of its outputs, nothing would wake poll when it exits.
  const bool has_open_output = output_pipe_ || error_pipe_;
  transfer(has_open_output ? timeout : std::min<Duration>(timeout, kExitPollInterval));
  int wait_status = 0;
  if (waitpid(pid_, &wait_status, WNOHANG) != pid_) return;
  // A grandchild may hold the pipes open and keep writing, so take what is there and do not wait for their
  // end.
  constexpr int kMaxFinalReads = 32;
  for (int reads = 0; reads < kMaxFinalReads; ++reads) {
    const bool was_ready = transfer(Duration::zero());
    if (!was_ready) break;
  }
  status_ = WIFSIGNALED(wait_status) ? kExitSignal + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Completed run_command(const Command& command, std::optional<Duration> timeout) {
  constexpr milliseconds kDeadlinePollInterval(50);
  const Instant deadline = timeout ? Clock::now() + *timeout : Instant::max();
  Process process(command);
  while (!process.status() && Clock::now() < deadline) process.pump(kDeadlinePollInterval);
  return {.status = process.status(), .output = process.output, .errors = process.errors};
}

std::string command_line(const Command& command) {
  std::string line;
  if (!command.withheld_variables.empty())
    line = fmt::format("env -u {} ", join(command.withheld_variables, " -u "));
  for (const auto& [name, value] : command.variables) line += fmt::format("{}={} ", name, shell_quote(value));
  for (const auto& [name, value] : command.secret_variables) line += fmt::format("{}={} ", name, kRedacted);
  Strings words;
  for (const auto& word : command.words) words.push_back(redacted(word));
  return line + shell_line(words);
}

void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open takes the lowest free number, which is that of this stream.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace feedbench

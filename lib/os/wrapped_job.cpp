#include "os/wrapped_job.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "os/descendants.hpp"

namespace feedbench {
namespace {

/// What users and schedulers send to a job.
constexpr std::array kPassedSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/// The signals as the program was started with them, before it or its libraries changed any.
struct {
  sigset_t blocked;
  sigset_t ignored;
} inherited_signals;

void note_inherited_signals() {
  pthread_sigmask(SIG_BLOCK, nullptr, &inherited_signals.blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) sigaddset(&inherited_signals.ignored, number);
  }
}

/// The loader calls the functions in this section before it initializes any library.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kNotesSignals)() = note_inherited_signals;

struct OwnPipe {
  Descriptor read_end;
  Descriptor write_end;
};

OwnPipe make_own_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("make", "a pipe");
  return {.read_end = Descriptor(ends[0]), .write_end = Descriptor(ends[1])};
}

pid_t fork_for(const std::string& program) {
  const pid_t child = fork();
  if (child < 0) throw system_failure("start", program);
  return child;
}

[[noreturn]] void be_witness(const sigset_t& signals, int pipe, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Under its parent's name, `pkill feedbench` would look like a signal to the group.
  prctl(PR_SET_NAME, "signal-witness");
  while (getppid() == parent) {
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal > 0 && write(pipe, &signal, sizeof signal) < 0) break;
  }
  _exit(0);
}

/// posix_spawn cannot make a child ignore a signal that this process no longer ignores.
[[noreturn]] void become_job(const Command& command, int error_pipe) {
  for (int number = 1; number < NSIG; ++number)
    std::signal(number, sigismember(&inherited_signals.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &inherited_signals.blocked, nullptr);
  for (const auto& [name, value] : command.variables) setenv(name.c_str(), value.c_str(), 1);
  Strings words = command.words;
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  execvp(arguments[0], arguments.data());
  const int cause = errno;
  const bool is_told = write(error_pipe, &cause, sizeof cause) > 0;
  _exit(is_told ? 0 : kExitFailed);
}

Error cannot_run(const std::string& program, int cause) {
  errno = cause;
  Error error = system_failure("run", program);
  error.status = cause == ENOENT ? kExitNotFound : kExitCannotRun;
  error.fix = "check the program's name, PATH and its permissions; a line for a shell needs sh -c";
  return error;
}

}  // namespace

WrappedJob::WrappedJob(const Command& command) {
  const std::string& program = command.words.front();
  // While SIGCHLD is ignored, a child leaves no status.
  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&awaited_);
  for (const int signal : kPassedSignals) sigaddset(&awaited_, signal);
  sigaddset(&awaited_, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &awaited_, nullptr);

  OwnPipe reports = make_own_pipe();
  const pid_t self = getpid();
  const pid_t witness = fork_for(program);
  if (witness == 0) be_witness(awaited_, reports.write_end.get(), self);
  witness_pipe_ = std::move(reports.read_end);

  OwnPipe errors = make_own_pipe();
  pid_ = fork_for(program);
  if (pid_ == 0) become_job(command, errors.write_end.get());
  close(errors.write_end.release());
  int cause = 0;
  const bool has_failed = read(errors.read_end.get(), &cause, sizeof cause) > 0;
  if (has_failed) throw cannot_run(program, cause);
}

bool WrappedJob::was_sent_to_group(int signal) {
  constexpr int kMillisecondsForWitness = 100;
  while (!witnessed_.contains(signal)) {
    pollfd pipe{.fd = witness_pipe_.get(), .events = POLLIN};
    if (poll(&pipe, 1, kMillisecondsForWitness) <= 0) return false;
    int reported = 0;
    if (read(pipe.fd, &reported, sizeof reported) <= 0) return false;
    witnessed_.insert(reported);
  }
  witnessed_.erase(signal);
  return true;
}

JobEnd WrappedJob::wait() {
  for (;;) {
    int status = 0;
    const pid_t ended = waitpid(pid_, &status, WNOHANG);
    if (ended == pid_ && WIFSIGNALED(status)) return {.by_signal = true, .number = WTERMSIG(status)};
    if (ended == pid_) return {.number = WEXITSTATUS(status)};

    const int signal = sigwaitinfo(&awaited_, nullptr);
    if (signal <= 0 || signal == SIGCHLD) continue;
    const bool was_for_group = was_sent_to_group(signal);
    // A job may have left the group, as `timeout` does.
    if (!was_for_group || getpgid(pid_) != getpgrp()) signal_child(pid_, signal);
  }
}

void end_like(JobEnd end) {
  std::fflush(nullptr);
  if (!end.by_signal) _exit(end.number);
  prctl(PR_SET_DUMPABLE, 0UL);
  std::signal(end.number, SIG_DFL);
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, end.number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(end.number);
  // A container's first process does not die of its own signals.
  _exit(kExitSignal + end.number);
}

}  // namespace feedbench

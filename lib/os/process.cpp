#include "os/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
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

std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Strings environment_for(const Command& command) {
  std::map<std::string, std::string> variables = command.variables;
  variables.insert(command.secret_variables.begin(), command.secret_variables.end());
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

void receive(Descriptor& pipe, std::string& into) {
  std::array<char, 64 * kKiB> buffer{};
  const ssize_t got = read(pipe.get(), buffer.data(), buffer.size());
  if (got > 0) into.append(buffer.data(), got);
  if (got == 0 || (got < 0 && errno != EINTR)) pipe = Descriptor();
}

}  // namespace

Process::Process(const Command& command) : mark_(fmt::format("FEEDBENCH_CHILD_{:016X}", fresh_seed())) {
  Pipe in;
  Pipe out;
  Pipe err;
  Pipe verdict;
  Strings words = command.words;
  Strings variables = environment_for(command);
  variables.push_back(mark_ + "=1");
  const auto argv = pointers_to(words);
  const auto envp = pointers_to(variables);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0 && errno == EAGAIN)
    throw failure(system_failure("start", words[0]).cause,
                  "raise the limit on processes (ulimit -u, or the cgroup's pids.max)");
  if (pid_ < 0) throw system_failure("start", words[0]);
  if (pid_ == 0) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGPIPE, SIG_DFL);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(in.read_end.get(), STDIN_FILENO);
    dup2(out.write_end.get(), STDOUT_FILENO);
    dup2(err.write_end.get(), STDERR_FILENO);
    if (getppid() == parent) execvpe(argv[0], argv.data(), envp.data());
    const int code = errno;
    _exit(write(verdict.write_end.get(), &code, sizeof code) < 0 ? 126 : 127);
  }
  verdict.write_end = Descriptor();
  // A child that is stopped before its exec, or whose program lies on a dead mount, is left to the caller's
  // watch.
  pollfd exec_done{.fd = verdict.read_end.get(), .events = POLLIN};
  constexpr int kExecMilliseconds = 1000;
  if (int code = 0;
      poll(&exec_done, 1, kExecMilliseconds) > 0 && read(verdict.read_end.get(), &code, sizeof code) > 0) {
    waitpid(pid_, nullptr, 0);
    errno = code;
    Error error = system_failure("start", words[0]);
    error.fix = "install it, or give its full path";
    throw error;
  }
  input_pipe_ = std::move(in.write_end);
  output_pipe_ = std::move(out.read_end);
  error_pipe_ = std::move(err.read_end);
  fcntl(input_pipe_.get(), F_SETFL, O_NONBLOCK);
}

Process::~Process() { kill_group(); }

void Process::kill_group() {
  if (status_) return;
  // It has no group of its own for its first moment.
  if (kill(-pid_, SIGKILL) != 0) kill(pid_, SIGKILL);
  // A process that waits for a dead mount may never end.
  const Instant deadline = Clock::now() + std::chrono::seconds(2);
  while (waitpid(pid_, nullptr, WNOHANG) == 0 && Clock::now() < deadline)
    sleep_until(Clock::now() + milliseconds(1));
  status_ = kExitSignal + SIGKILL;
}

void Process::signal(int number) const {
  if (!status_) kill(pid_, number);
}

bool Process::transfer(Duration timeout) {
  if (unsent_.empty()) input_pipe_ = Descriptor();
  std::array<pollfd, 3> fds{
      {{input_pipe_.get(), POLLOUT, 0}, {output_pipe_.get(), POLLIN, 0}, {error_pipe_.get(), POLLIN, 0}}};
  if (poll(fds.data(), fds.size(), static_cast<int>(std::chrono::ceil<milliseconds>(timeout).count())) <= 0)
    return false;
  if (fds[0].revents != 0) {
    const ssize_t sent =
        (fds[0].revents & POLLERR) != 0 ? -1 : write(input_pipe_.get(), unsent_.data(), unsent_.size());
    unsent_.erase(0, sent < 0 ? std::string::npos : static_cast<size_t>(sent));
  }
  if (fds[1].revents != 0) receive(output_pipe_, output);
  if (fds[2].revents != 0) receive(error_pipe_, errors);
  return true;
}

void Process::pump(Duration timeout) {
  if (status_) return;
  transfer(output_pipe_ || error_pipe_ ? timeout : std::min<Duration>(timeout, milliseconds(1)));
  int raw = 0;
  if (waitpid(pid_, &raw, WNOHANG) != pid_) return;
  // A grandchild may hold the pipes open, so take what is there rather than wait for their end.
  for (int round = 0; round < 32 && transfer({}); ++round) {
  }
  status_ = WIFSIGNALED(raw) ? kExitSignal + WTERMSIG(raw) : WEXITSTATUS(raw);
}

Completed run_command(const Command& command, std::optional<Duration> timeout) {
  const Instant deadline = timeout ? Clock::now() + *timeout : Instant::max();
  Process process(command);
  while (!process.status() && Clock::now() < deadline) process.pump(milliseconds(50));
  return {process.status(), process.output, process.errors};
}

std::string command_line(const Command& command) {
  std::string line;
  for (const auto& [name, value] : command.variables) line += fmt::format("{}={} ", name, shell_quote(value));
  for (const auto& [name, value] : command.secret_variables) line += fmt::format("{}={} ", name, kRedacted);
  Strings words;
  for (const auto& word : command.words) words.push_back(redacted(word));
  return line + shell_line(words);
}

std::vector<int> stop_signals() {
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler == SIG_IGN) return {SIGINT, SIGTERM};
  return {SIGINT, SIGTERM, SIGHUP};
}

Error stopped_by(int signal) {
  Error error = failure(ErrorCode::kStopped, "stopped by " + signal_name(signal));
  error.status = kExitSignal + signal;
  return error;
}

void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name == nullptr ? fmt::format("signal {}", number) : fmt::format("SIG{} (signal {})", name, number);
}

}  // namespace feedbench

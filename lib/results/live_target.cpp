#include "live_target.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/streams.hpp"

namespace feedbench {
namespace {

constexpr const char* kNoReader = "nobody was reading";
constexpr const char* kSlowReader = "the reader fell behind";
/// Without O_NONBLOCK, opening a named pipe waits for a reader.
constexpr int kLiveFileFlags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

std::string text_of_errno() { return std::generic_category().message(errno); }

/// The error for a call on the path that has just failed.
Error unwritable_live_path() {
  return usage_error("cannot be written: " + text_of_errno(),
                     "name a file that you may write, in a folder that exists");
}

/// The descriptor that a path stands for. Opening such a path anew fails for a socket, and gives a plain file
/// a second position, so that what is printed there would overwrite the lines.
std::optional<int> descriptor_named_by(const std::string& path, const struct stat& file) {
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    const auto number = path.starts_with(folder) ? parse_digits(path.substr(folder.size())) : std::nullopt;
    if (number) return static_cast<int>(*number);
  }
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat opened{};
    const bool is_same =
        fstat(stream, &opened) == 0 && opened.st_dev == file.st_dev && opened.st_ino == file.st_ino;
    if (is_same) return stream;
  }
  return std::nullopt;
}

/// Whether a pipe takes a line in one piece. A write above PIPE_BUF can be split when the pipe fills, and
/// half of a pipe's pages may be wasted. So the pipe is never filled beyond half, which also leaves room for
/// the command's own output if that goes there too.
bool pipe_has_room(int pipe, size_t capacity, size_t bytes, bool is_final) {
  const size_t unread = unread_bytes(pipe);
  if (unread == 0) return bytes <= capacity;
  constexpr size_t kPartlyUsedBytes = size_t{2} * PIPE_BUF;
  if (is_final) return unread + bytes + kPartlyUsedBytes <= capacity / 2;
  return unread + bytes <= capacity / 4;
}

}  // namespace

LiveTarget::LiveTarget(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw usage_error("is empty", "name a file or a named pipe");
  struct stat file{};
  if (stat(path_.c_str(), &file) != 0) {
    const bool is_free_name = errno == ENOENT && !path_.ends_with('/') && !path_.starts_with("/dev/fd/");
    if (!is_free_name || access(parent_path(path_).c_str(), W_OK | X_OK) != 0) throw unwritable_live_path();
    return;
  }

  const bool is_stream = S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode);
  inherited_ = descriptor_named_by(path_, file);
  const bool is_open_socket = inherited_ && S_ISSOCK(file.st_mode);
  if (!S_ISREG(file.st_mode) && !is_stream && !is_open_socket)
    throw usage_error("is no plain file, pipe or terminal", "name a file or a named pipe");
  if (inherited_) {
    // The descriptors that feedbench opens for itself all close on exec.
    const bool is_inherited = fcntl(*inherited_, F_GETFD) == 0;
    if (!is_inherited || (fcntl(*inherited_, F_GETFL) & O_ACCMODE) == O_RDONLY)
      throw usage_error("is not open for writing", "have the shell open it, as with 7>>FILE for /dev/fd/7");
    return;
  }
  if (access(path_.c_str(), W_OK) != 0) throw unwritable_live_path();
  is_named_pipe_ = S_ISFIFO(file.st_mode);
  if (S_ISREG(file.st_mode)) check_earlier_lines();
}

void LiveTarget::check_earlier_lines() {
  const std::string line_start = fmt::format("{{\"{}\":", kLiveVersionKey);
  const std::optional<std::string> start = read_file(path_, line_start.size());
  if (start == "") return;
  if (start != line_start)
    throw usage_error("holds something else than lines of --live-json",
                      "name another file, or remove this one");
  // A host that has crashed may have left half a line.
  const Descriptor file = open_file(path_, O_RDONLY);
  char last = '\n';
  const off_t size = lseek(file.get(), 0, SEEK_END);
  ends_inside_line_ = pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
}

void LiveTarget::open() {
  if (inherited_) {
    file_ = Descriptor(fcntl(*inherited_, F_DUPFD_CLOEXEC, 0));
  } else {
    file_ = Descriptor(::open(path_.c_str(), kLiveFileFlags | (is_named_pipe_ ? 0 : O_CREAT), kNewFileMode));
    // A terminal would otherwise take a part of a line.
    if (file_) fcntl(file_.get(), F_SETFL, O_APPEND);
  }
  const bool awaits_reader = is_named_pipe_ && errno == ENXIO;
  if (!file_ && !awaits_reader) throw system_failure("open the --live-json file", path_);
}

std::string LiveTarget::obstacle(size_t bytes, bool is_final) {
  if (!file_) file_ = Descriptor(::open(path_.c_str(), kLiveFileFlags));
  if (!file_) return kNoReader;
  pollfd state{.fd = file_.get(), .events = POLLOUT};
  poll(&state, 1, 0);
  if ((state.revents & (POLLERR | POLLHUP)) != 0) {
    // Closing a named pipe discards what its reader has left, so the next reader starts with a whole line.
    if (is_named_pipe_) file_ = Descriptor();
    return kNoReader;
  }
  if ((state.revents & POLLOUT) == 0) return kSlowReader;
  const int capacity = fcntl(file_.get(), F_GETPIPE_SZ);
  const bool is_pipe = capacity > 0;
  return is_pipe && !pipe_has_room(file_.get(), capacity, bytes, is_final) ? kSlowReader : "";
}

std::string LiveTarget::write(std::string_view line, bool is_final) {
  const std::string text = fmt::format("{}{}", ends_inside_line_ ? "\n" : "", line);
  std::string reason = obstacle(text.size(), is_final);
  size_t written = 0;
  while (reason.empty() && written < text.size()) {
    const ssize_t count = ::write(file_.get(), &text[written], text.size() - written);
    if (count > 0) {
      written += count;
    } else if (errno != EINTR) {
      reason = errno == EPIPE ? kNoReader : text_of_errno();
    }
  }
  if (reason.empty()) {
    ends_inside_line_ = false;
  } else if (written > 0) {
    take_back(written);
  }
  return reason;
}

void LiveTarget::take_back(size_t bytes) {
  struct stat file{};
  const off_t end = lseek(file_.get(), 0, SEEK_CUR);
  const off_t start = end - static_cast<off_t>(bytes);
  // What another writer has added since must stay.
  const bool is_own_end = fstat(file_.get(), &file) == 0 && S_ISREG(file.st_mode) && file.st_size == end;
  if (is_own_end && ftruncate(file_.get(), start) == 0) {
    lseek(file_.get(), start, SEEK_SET);
  } else {
    ends_inside_line_ = true;
  }
}

}  // namespace feedbench

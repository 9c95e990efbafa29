#include "base/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

/// How long a named pipe may be without a writer.
constexpr int kSecondsForWriter = 5;
/// How long the writer of a pipe, or the user at a terminal, may send nothing.
constexpr int kSecondsOfSilence = 120;

Error unreadable_input(const std::string& path, const InputFile& input) {
  Error error = system_failure("read the " + input.what, path);
  error.status = kExitUsage;
  error.fix = input.fix;
  return error;
}

/// A limit in the largest unit that gives it exactly.
std::string format_size_limit(uint64_t bytes) {
  if (bytes % kGiB == 0) return fmt::format("{} GiB", bytes / kGiB);
  if (bytes % kMiB == 0) return fmt::format("{} MiB", bytes / kMiB);
  return counted(bytes, "byte");
}

Error input_too_large(const std::string& path, const InputFile& input) {
  return usage_error(fmt::format("the {} {} is larger than {}, which is the limit", input.what, path,
                                 format_size_limit(input.limit)),
                     input.fix);
}

/// Waits until `file` has bytes to read or has ended. False when neither happens within `seconds`.
bool wait_for_input(const Descriptor& file, int seconds) {
  pollfd wanted{.fd = file.get(), .events = POLLIN};
  for (;;) {
    const int ready = poll(&wanted, 1, 1000 * seconds);
    if (ready >= 0 || errno != EINTR) return ready != 0;
  }
}

Error silent_input(const std::string& path, const InputFile& input, int seconds) {
  return usage_error(fmt::format("the {} {} is no plain file, and nothing was written to it for {} s",
                                 input.what, path, seconds),
                     "start the program that writes to it first, or give a plain file");
}

/// Reads the next bytes of a non-blocking `file` into `buffer`, and waits for them if it must. Returns their
/// number, which is 0 at the end. `writer_is_overdue` says that a named pipe has had its time to get a
/// writer.
size_t read_next_bytes(const Descriptor& file, Buffer buffer, bool writer_is_overdue, const std::string& path,
                       const InputFile& input) {
  ssize_t got = read(file.get(), buffer.data(), buffer.size());
  // A named pipe reads as ended until it has had a writer. With a writer that is still silent it gives
  // EAGAIN.
  if (got == 0 && writer_is_overdue) throw silent_input(path, input, kSecondsForWriter);
  while (got < 0) {
    if (errno != EAGAIN && errno != EINTR) throw unreadable_input(path, input);
    if (!wait_for_input(file, kSecondsOfSilence)) throw silent_input(path, input, kSecondsOfSilence);
    got = read(file.get(), buffer.data(), buffer.size());
  }
  return got;
}

}  // namespace

std::string read_input(const std::string& path, const InputFile& input) {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat info{};
  if (!file || fstat(file.get(), &info) != 0) throw unreadable_input(path, input);
  const uint64_t size = S_ISREG(info.st_mode) ? info.st_size : 0;
  if (size > input.limit) throw input_too_large(path, input);
  const bool is_device = S_ISBLK(info.st_mode) || (S_ISCHR(info.st_mode) && isatty(file.get()) == 0);

  bool writer_is_overdue = false;
  if (S_ISFIFO(info.st_mode)) writer_is_overdue = !wait_for_input(file, kSecondsForWriter);
  std::string text;
  text.reserve(size);
  std::array<char, 64 * kKiB> buffer{};
  for (;;) {
    const size_t got = read_next_bytes(file, buffer, writer_is_overdue, path, input);
    if (got == 0) return text;
    writer_is_overdue = false;
    if (is_device) throw usage_error(fmt::format("the {} {} is a device", input.what, path), "give a file");
    if (text.size() + got > input.limit) throw input_too_large(path, input);
    text.append(buffer.data(), got);
  }
}

std::string read_text_input(const std::string& path, const InputFile& input) {
  std::string text = read_input(path, input);
  if (text.find('\0') != std::string::npos) {
    throw usage_error(fmt::format("the {} {} is not plain text", input.what, path),
                      "save it as UTF-8, in lines");
  }
  const size_t bom_bytes = text.size() - without_bom(text).size();
  text.erase(0, bom_bytes);
  return text;
}

void for_each_line(std::string_view text, const std::function<void(std::string_view, size_t)>& visit) {
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t length =
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    visit(text.substr(0, length), number);
    const size_t ending = text.substr(length).starts_with("\r\n") ? 2 : 1;
    text.remove_prefix(std::min(text.size(), length + ending));
  }
}

}  // namespace feedbench

#include "results/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";
constexpr std::chrono::seconds kPlainEvery(10);

void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
  // Any other error stays with the stream, and fails the command at its end.
  if (std::ferror(stream) != 0 && errno == EPIPE) std::clearerr(stream);
}

}  // namespace

bool terminal_is_live() { return isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"; }

void Console::clear() {
  if (drawn_) put(stderr, kClearLine);
  drawn_ = false;
  last_line_ = Clock::now();
}

void Console::result(std::string_view lines) {
  clear();
  put(stdout, lines);
}

void Console::message(std::string_view lines) {
  clear();
  put(stderr, lines);
}

bool Console::progress(std::string_view line) {
  const bool due = Clock::now() - last_line_ >= kPlainEvery;
  if (due) message(live_ ? "" : std::string(line) + "\n");
  if (live_) {
    // A line that wraps could not be redrawn.
    winsize window{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    put(stderr, std::string(kClearLine).append(line.substr(0, window.ws_col > 0 ? window.ws_col - 1 : 79)));
    drawn_ = true;
  }
  return due;
}

}  // namespace feedbench

#pragma once

// Messages for people, with levels. Results and progress are not logged: they are typed events.

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/redactor.hpp"

namespace feedbench {

/// How much a message matters, least first.
enum class LogLevel : uint8_t {
  kTrace,    ///< About one step or one request, so there may be thousands a second. Only with --verbose.
  kDebug,    ///< The outline of what a process does. Only with --verbose.
  kInfo,     ///< What every user is told.
  kWarning,  ///< Something went wrong, or puts the result in doubt, and the job goes on.
  kError,    ///< The command fails. The only level that --quiet prints.
};

/// What the user has asked for with --quiet or --verbose.
enum class Verbosity : uint8_t { kQuiet, kNormal, kVerbose };

/// The lowest level that the terminal shows.
LogLevel terminal_level(Verbosity verbosity);
/// The lowest level that a log file keeps. --quiet takes nothing out of the file.
LogLevel log_file_level(Verbosity verbosity);

/// One place that messages go to.
struct LogSink {
  LogLevel lowest_level = LogLevel::kInfo;
  /// How each line of a message is laid out, as an spdlog pattern, in which %v is the line.
  std::string pattern = "%v";
  /// Gets one whole message, with a newline after each of its lines. It is called on the thread that logs,
  /// and by one thread at a time. What it throws reaches the code that logged.
  std::function<void(LogLevel level, std::string_view lines)> write;
};

/// A handle on an spdlog logger. It is passed to the code that logs, and never found in a global registry.
/// Copies are cheap and share their sinks, and any thread may log. A message has reached its sinks when the
/// call returns, since a rank may leave by `_exit`. It allocates, so a signal handler must not use it.
class Logger {
 public:
  /// A logger that drops every message.
  Logger() = default;
  /// `redactor` takes secrets out of each message before any sink sees it.
  explicit Logger(const std::vector<LogSink>& sinks, Redactor redactor = {});

  /// Whether any sink takes messages of that level.
  [[nodiscard]] bool is_enabled(LogLevel level) const;

  /// Formats a message as `fmt::format` does, and logs it. At a level that no sink takes, this costs one
  /// comparison besides the evaluation of the arguments.
  template <class... Args>
  void write(LogLevel level, fmt::format_string<Args...> format, Args&&... args) const {
    if (is_enabled(level)) write_redacted(level, fmt::format(format, std::forward<Args>(args)...));
  }

  /// Logs feedbench's own notes, advice and errors, which are put together without secrets. They bypass the
  /// redactor because a secret can be an ordinary word, such as the name of a folder in a command to copy.
  void write_verbatim(LogLevel level, std::string_view text) const;

 private:
  struct State;

  void write_redacted(LogLevel level, std::string_view text) const;

  std::shared_ptr<State> state_;
};

}  // namespace feedbench

#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace feedbench {

/// The exit statuses of every command. A stop by signal N is `kExitSignal + N`.
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitMissedTarget = 3;
constexpr int kExitSignal = 128;

/// The one error type: what failed and on which path, where it happened, and what to do next.
struct Error : std::exception {
  int status = kExitFailed;
  std::string cause;
  std::string fix;
  std::string host;  ///< Empty when the place does not matter.
  int rank = -1;

  [[nodiscard]] const char* what() const noexcept override { return cause.c_str(); }
  /// The lines that a user sees, with no final newline.
  [[nodiscard]] std::string text() const;
  void serialize(auto& archive) { archive(status, cause, fix, host, rank); }
};

/// Something went wrong in the machine, the storage or the data.
Error failure(std::string cause, std::string fix = {});
/// The command or the workload cannot be right.
Error usage_error(std::string cause, std::string fix = {});
/// A failed system call, read from `errno`, with the usual fix: "cannot `action` `path`: reason".
Error system_failure(std::string_view action, std::string_view path);
/// The exception that is being handled, as an Error. Call it only inside a catch block.
Error current_error();

}  // namespace feedbench

#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace feedbench {

/// The exit statuses of every command. A stop by signal N is `kExitSignal + N`.
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitMissedTarget = 3;
constexpr int kExitSignal = 128;

/// What kind of thing went wrong. Code that must tell errors apart tests this, and never their wording. Every
/// storage back end gives the same code for the same fault.
enum class ErrorCode : uint8_t {
  kOther,
  kUsage,        ///< The command or the workload cannot be right.
  kNotFound,     ///< A file, folder, bucket or program does not exist.
  kDenied,       ///< Permissions, credentials or a read-only mount forbid it.
  kNoSpace,      ///< The storage, a quota or the limit on a file's size has no more room.
  kIo,           ///< The device, the server or the network between has failed.
  kDamaged,      ///< Stored data is not what was written, or changed while it was being read.
  kUnsupported,  ///< The storage, the kernel or this version of feedbench cannot do it.
  kStalled,      ///< A call or a rank made no progress within its time limit.
  kStopped,      ///< A signal asked the job to stop.
  kOutOfTime,    ///< The command that launched the job had no more time for it.
};

/// The one error type: what failed and on which path, where it happened, and what to do next.
struct Error : std::exception {
  ErrorCode code = ErrorCode::kOther;
  int status = kExitFailed;  ///< The exit status of a command that ends with this error.
  std::string cause;         ///< What failed, and on which path.
  std::string fix;           ///< What the user can do about it. It may be empty.
  std::string host;          ///< Empty when the place does not matter.
  int rank = -1;             ///< Negative when no one rank had the error. It is shown only with a host.

  [[nodiscard]] const char* what() const noexcept override { return cause.c_str(); }
  /// The lines that a user sees, with no final newline. Control characters other than newline and tab
  /// are shown as "?".
  [[nodiscard]] std::string text() const;
  void serialize(auto& archive) { archive(code, status, cause, fix, host, rank); }
};

/// An error of the machine, the storage or the data that no code describes. Like the functions below, it only
/// makes the error, which the caller throws.
Error failure(std::string cause, std::string fix = {});
/// An error with a code. Its status is `kExitUsage` for `kUsage`, and `kExitFailed` for any other.
Error failure(ErrorCode code, std::string cause, std::string fix = {});
/// An error for a command or a workload that cannot be right. Its code is `kUsage`.
Error usage_error(std::string cause, std::string fix = {});
/// An error for data that a command names and that is not there, as after a typing mistake or on a mount that
/// has gone. Its code is `kNotFound`, and its status `kExitUsage`.
Error missing_data(std::string cause, std::string fix);
/// An error for a failed system call: "cannot `action` `path`: reason". The reason, the code and the fix come
/// from `errno`, so call it before anything else can change `errno`.
Error system_failure(std::string_view action, std::string_view path);
/// The exception that is being handled, as an Error. Call it only inside a catch block. An exception that is
/// no `std::exception` is thrown on.
Error current_error();

}  // namespace feedbench

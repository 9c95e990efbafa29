#include "base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/text.hpp"

namespace feedbench {
namespace {

ErrorCode code_of_errno(int number) {
  switch (number) {
    case ENOENT:
    case ENOTDIR:
      return ErrorCode::kNotFound;
    case EACCES:
    case EPERM:
    case EROFS:
      return ErrorCode::kDenied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return ErrorCode::kNoSpace;
    case EIO:
    case ESTALE:
    case EREMOTEIO:
    case ENOTCONN:
    case ETIMEDOUT:
      return ErrorCode::kIo;
    case ENOTSUP:
    case ENOSYS:
      return ErrorCode::kUnsupported;
    default:
      return ErrorCode::kOther;
  }
}

/// The advice for an `errno` value, or the empty string where there is none.
std::string usual_fix(int number) {
  switch (number) {
    case ENOENT:
      return "check the path, and that its file system is mounted on this host";
    case ENOTDIR:
    case EEXIST:
      return "a file stands where a folder is needed: check the path, or move that file";
    case EISDIR:
      return "a folder stands where a file is needed: check the path, or move that folder";
    case ENAMETOOLONG:
      return "choose a shorter path, or shorter names within it";
    case ELOOP:
      return "check the symbolic links in that path";
    case EACCES:
    case EPERM:
      return "give this user access to it and to the folders above it, or choose another path";
    case EROFS:
      return "mount the file system for writing, or choose a folder on another";
    case ENOSPC:
      return "free some space or choose a larger file system, then repeat the command";
    case EDQUOT:
      return "free some space within this user's quota or have it raised, then repeat the command";
    case EFBIG:
      return "raise the file size limit (ulimit -f) or choose a file system that takes larger files, then "
             "repeat the command";
    case EMFILE:
      return "raise the limit on open files (ulimit -n), or lower reader.read_threads";
    case ENFILE:
      return "raise this host's limit on open files (sysctl fs.file-max), or lower reader.read_threads";
    case ENOMEM:
      return "free some memory on this host, or run fewer ranks on it";
    case EIO:
    case EREMOTEIO:
      return "check the storage system, and this host's kernel log (dmesg)";
    case ESTALE:
    case ENOTCONN:
    case ETIMEDOUT:
    case EHOSTDOWN:
      return "check the storage system and this host's kernel log (dmesg), and mount the file system again";
    case ENOTSUP:
    case ENOSYS:
      return "this file system or kernel lacks that operation: choose another";
    case EPIPE:
      return "check the program that reads this output, which has ended";
    default:
      return {};
  }
}

}  // namespace

std::string Error::text() const {
  std::string lines = "error: ";
  if (!host.empty())
    lines += rank < 0 ? fmt::format("host {}: ", host) : fmt::format("rank {} on {}: ", rank, host);
  lines += cause;
  if (!fix.empty()) lines += "\n  fix: " + fix;
  // An error may quote a file's contents or name.
  return printable(lines);
}

Error failure(ErrorCode code, std::string cause, std::string fix) {
  Error error;
  error.code = code;
  error.status = code == ErrorCode::kUsage ? kExitUsage : kExitFailed;
  error.cause = std::move(cause);
  error.fix = std::move(fix);
  return error;
}

Error failure(std::string cause, std::string fix) {
  return failure(ErrorCode::kOther, std::move(cause), std::move(fix));
}

Error missing_data(std::string cause, std::string fix) {
  Error error = failure(ErrorCode::kNotFound, std::move(cause), std::move(fix));
  error.status = kExitUsage;
  return error;
}

Error usage_error(std::string cause, std::string fix) {
  return failure(ErrorCode::kUsage, std::move(cause), std::move(fix));
}

Error system_failure(std::string_view action, std::string_view path) {
  const int number = errno;
  return failure(code_of_errno(number),
                 fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(number)),
                 usual_fix(number));
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return failure("out of memory",
                   "lower reader.read_threads or reader.transfer_size, or run fewer ranks a host");
  } catch (const std::filesystem::filesystem_error& error) {
    const int number = error.code().value();
    return failure(code_of_errno(number), error.what(), usual_fix(number));
  } catch (const std::system_error& error) {
    // std::thread throws EAGAIN when a limit on processes has been reached.
    if (error.code() != std::errc::resource_unavailable_try_again) return failure(error.what());
    return failure(
        "cannot start another thread",
        "raise the limit on processes (ulimit -u, or the cgroup's pids.max), or lower reader.read_threads");
  } catch (const std::exception& error) {
    return failure(error.what());
  }
}

}  // namespace feedbench

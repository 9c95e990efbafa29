#include "base/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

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

std::string usual_fix(int number) {
  switch (number) {
    case ENOENT:
    case ENOTDIR:
      return "check the path, and that its file system is mounted on this host";
    case EACCES:
    case EPERM:
    case EROFS:
      return "choose another folder, or give this user access to it";
    case ENOSPC:
    case EDQUOT:
      return "free some space or choose a larger file system, then repeat the command";
    case EFBIG:
      return "raise the file size limit (ulimit -f), then repeat the command";
    case EMFILE:
    case ENFILE:
      return "raise the limit on open files (ulimit -n), or lower reader.read_threads";
    case EIO:
    case ESTALE:
      return "check the storage system, and this host's kernel log (dmesg)";
    default:
      return {};
  }
}

}  // namespace

std::string Error::text() const {
  std::string place;
  if (!host.empty())
    place = rank < 0 ? fmt::format("host {}: ", host) : fmt::format("rank {} on {}: ", rank, host);
  return fmt::format("error: {}{}{}{}", place, cause, fix.empty() ? "" : "\n  fix: ", fix);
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
    return failure(code_of_errno(error.code().value()), error.what());
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) return failure(error.what());
    return failure(
        "cannot start another thread",
        "raise the limit on processes (ulimit -u, or the cgroup's pids.max), or lower reader.read_threads");
  } catch (const std::exception& error) {
    return failure(error.what());
  }
}

}  // namespace feedbench

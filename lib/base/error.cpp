#include "base/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace feedbench {
namespace {

std::string usual_fix(int code) {
  switch (code) {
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

Error failure(std::string cause, std::string fix) {
  Error error;
  error.cause = std::move(cause);
  error.fix = std::move(fix);
  return error;
}

Error usage_error(std::string cause, std::string fix) {
  Error error = failure(std::move(cause), std::move(fix));
  error.status = kExitUsage;
  return error;
}

Error system_failure(std::string_view action, std::string_view path) {
  const int code = errno;
  return failure(fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code)),
                 usual_fix(code));
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return failure("out of memory",
                   "lower reader.read_threads or reader.transfer_size, or run fewer ranks a host");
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

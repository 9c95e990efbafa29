#include "base/ownership.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/json.hpp"

namespace feedbench {
namespace {

/// Whether a plain file has that name. Throws `not_our_file` when something else has it.
bool has_own_file(const std::string& path) {
  // The type alone needs no request to a server, which would show in the time of a delete.
  struct statx info{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, STATX_TYPE, &info) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return false;
    throw system_failure("look at", path);
  }
  if (!S_ISREG(info.stx_mode)) throw not_our_file(path);
  return true;
}

/// Throws `not_our_file` unless the name is free or a plain file has it.
void require_own_file_or_nothing(const std::string& path) { has_own_file(path); }

/// What a message calls something that is no plain file.
const char* describe_file_type(std::filesystem::file_status status) {
  if (is_symlink(status)) return "a symbolic link";
  if (is_directory(status)) return "a folder";
  return "no plain file";
}

/// Errors name `path`.
void write_sync_and_close(Descriptor file, Bytes text, const std::string& path) {
  write_all(file.get(), text, path);
  if (fsync(file.get()) != 0) throw system_failure("sync", path);
  close_file(std::move(file), path);
}

/// Returns false, and has changed nothing, if the file system has no rename.
bool try_publish_by_rename(const std::string& path, Bytes text) {
  const std::string draft = path + ".feedbench-draft";
  Descriptor file = create_own_file(draft);
  try {
    write_sync_and_close(std::move(file), text, path);
    require_own_file_or_nothing(path);
    if (std::rename(draft.c_str(), path.c_str()) == 0) return true;
    if (errno != ENOSYS && errno != ENOTSUP) throw system_failure("write", path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  remove_own_file(draft);
  return false;
}

bool holds_whole_json(const std::string& path) {
  return has_own_file(path) && Json::accept(read_file(path).value_or(""));
}

/// The draft cannot serve as the copy: on other file systems, one that a killed job has left means nothing.
void publish_without_rename(const std::string& path, Bytes text) {
  const std::string copy = spare_copy_path(path);
  // After a publication that was cut short, the copy may be all that is left of the earlier text.
  const bool must_keep_copy = holds_whole_json(copy) && !holds_whole_json(path);
  if (!must_keep_copy) {
    write_sync_and_close(create_own_file(copy), text, copy);
    sync_folder(parent_path(path));
  }
  write_sync_and_close(create_own_file(path), text, path);
  remove_own_file(copy);
}

}  // namespace

bool name_is_taken(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

Error not_our_file(const std::string& path) {
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(path, ignored);
  const ErrorCode code = is_directory(status) ? ErrorCode::kOther : ErrorCode::kUsage;
  return failure(code,
                 path + " is " + describe_file_type(status) +
                     ", where feedbench would write or remove a file of its own",
                 "move it away yourself, or choose another folder");
}

Descriptor try_create_own_file(const std::string& path, int more_flags) {
  // O_EXCL follows no link. It is tried first, so that a new file costs one call.
  const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC | more_flags;
  Descriptor file(open(path.c_str(), flags, kNewFileMode));
  if (file || (errno != ENOENT && errno != EEXIST)) return file;
  if (errno == EEXIST) {
    remove_own_file(path);
    file = Descriptor(open(path.c_str(), flags, kNewFileMode));
    // On a mount over an object store, the folder has gone if that was its last file.
    if (file || errno != ENOENT) return file;
  }
  make_folders(parent_path(path));
  return Descriptor(open(path.c_str(), flags, kNewFileMode));
}

Descriptor create_own_file(const std::string& path, int more_flags) {
  Descriptor file = try_create_own_file(path, more_flags);
  if (!file) throw system_failure("write", path);
  return file;
}

std::string spare_copy_path(const std::string& path) { return path + ".feedbench-copy"; }

void publish_file(const std::string& path, Bytes text) {
  const bool is_published = try_publish_by_rename(path, text);
  if (!is_published) publish_without_rename(path, text);
  sync_folder(parent_path(path));
}

bool can_rename_in(const std::string& own_folder) {
  const std::string probe = join_path(own_folder, ".feedbench-probe");
  const bool is_renamed = try_publish_by_rename(probe, {});
  remove_own_file(probe);
  return is_renamed;
}

void move_own_file(const std::string& from, const std::string& to) {
  require_own_file_or_nothing(from);
  require_own_file_or_nothing(to);
  if (std::rename(from.c_str(), to.c_str()) == 0) return;
  if (errno == ENOENT) {
    make_folders(parent_path(to));
    if (std::rename(from.c_str(), to.c_str()) == 0) return;
  }
  if (errno == EXDEV) throw failure(ErrorCode::kUnsupported, system_failure("rename", from).cause);
  throw system_failure("rename", from);
}

void move_to_free_name(const std::string& from, const std::string& to) {
  if (name_is_taken(to))
    throw usage_error("cannot move " + from + " to " + to + ", which exists", "choose another folder");
  if (std::rename(from.c_str(), to.c_str()) != 0) throw system_failure("move", from);
}

std::string keep_earlier(const std::string& path) {
  if (!name_is_taken(path)) return {};
  int number = 1;
  while (name_is_taken(path + "." + std::to_string(number))) ++number;
  std::string kept = path + "." + std::to_string(number);
  move_to_free_name(path, kept);
  return kept;
}

void remove_own_file(const std::string& path) {
  if (!has_own_file(path)) return;
  if (unlink(path.c_str()) != 0 && errno != ENOENT) throw system_failure("remove", path);
}

void remove_own_folder(const std::string& path) {
  if (rmdir(path.c_str()) == 0) return;
  // A folder with entries gives ENOTEMPTY or EEXIST, a file or a link ENOTDIR, and a mount point EBUSY.
  // Mountpoint for S3 gives EPERM for any folder that has held a file, and drops it with its last file.
  const bool is_not_ours =
      errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR || errno == EBUSY || errno == EPERM;
  if (errno != ENOENT && !is_not_ours) throw system_failure("remove", path);
}

void remove_own_tree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace feedbench

// The calls that look up, list, rename and remove names.

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "open_files.hpp"
#include "paths.hpp"
#include "wrap.hpp"

namespace feedbench::preload {
namespace {

/// Whether a call that has returned this has read its names, so that the library can too.
bool has_read_names(int result) { return result == 0 || errno == ENOENT; }

template <class Call>
int naming(EventKind kind, int folder, const char* name, const Call& call) {
  if (!is_recording()) return call();
  const uint64_t start = now();
  const int result = call();
  const uint64_t end = now();
  // With an empty name, the call is about an open file.
  if (!has_read_names(result) || name == nullptr || name[0] == '\0') return result;
  const KeptErrno kept;
  note(kind, start, end, values_of(trace::Outcome{.has_failed = result != 0}), Path::of(folder, name).view());
  return result;
}

template <class Call>
int looking_up(int folder, const char* name, const Call& call) {
  return naming(EventKind::kStat, folder, name, call);
}

/// Before glibc 2.33 there is no function called stat. A program that looks one up, as Java does, finds the
/// wrapper.
int stat_by_kernel(int folder, const char* name, void* facts, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, name, facts, flags));
}

template <class Call>
int renaming(int from_folder, const char* from, int to_folder, const char* to, const Call& call) {
  if (!is_recording()) return call();
  const uint64_t start = now();
  const int result = call();
  const uint64_t end = now();
  if (result != 0) return result;
  const KeptErrno kept;
  Path both = Path::of(from_folder, from);
  both.append_second(Path::of(to_folder, to));
  note(EventKind::kRename, start, end, {}, both.view());
  return result;
}

int after_folder_change(int result) {
  Path::forget_working_folder();
  return result;
}

/// A listing is one event, at its end, with the time of all its calls.
template <class Call>
void* listing(DIR* folder, const Call& call) {
  OpenFile* const entry = entry_of(dirfd(folder));
  if (entry == nullptr) return call();
  const uint64_t start = now();
  void* const found = call();
  entry->listing_nanoseconds += now() - start;
  if (found != nullptr) ++entry->listed_entries;
  return found;
}

void note_listing(const Path& folder, uint64_t entries, uint64_t nanoseconds) {
  const uint64_t end = now();
  note(EventKind::kList, end - nanoseconds, end, values_of(trace::Listing{.entries = entries}),
       folder.view());
}

template <class Call>
int scanning(const char* name, const Call& call) {
  const uint64_t start = now();
  const int entries = call();
  const KeptErrno kept;
  if (entries >= 0 && is_recording()) note_listing(Path::of(AT_FDCWD, name), entries, now() - start);
  return entries;
}

}  // namespace

FEEDBENCH_WRAP(int, stat, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] {
    return next_stat.exists() ? next_stat(name, facts) : stat_by_kernel(AT_FDCWD, name, facts, 0);
  });
}
FEEDBENCH_WRAP(int, stat64, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] {
    return next_stat64.exists() ? next_stat64(name, facts) : stat_by_kernel(AT_FDCWD, name, facts, 0);
  });
}
FEEDBENCH_WRAP(int, lstat, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] {
    return next_lstat.exists() ? next_lstat(name, facts)
                               : stat_by_kernel(AT_FDCWD, name, facts, AT_SYMLINK_NOFOLLOW);
  });
}
FEEDBENCH_WRAP(int, lstat64, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] {
    return next_lstat64.exists() ? next_lstat64(name, facts)
                                 : stat_by_kernel(AT_FDCWD, name, facts, AT_SYMLINK_NOFOLLOW);
  });
}
FEEDBENCH_WRAP(int, fstatat, int folder, const char* name, void* facts, int flags) {
  return looking_up(folder, name, [&] {
    return next_fstatat.exists() ? next_fstatat(folder, name, facts, flags)
                                 : stat_by_kernel(folder, name, facts, flags);
  });
}
FEEDBENCH_WRAP(int, fstatat64, int folder, const char* name, void* facts, int flags) {
  return looking_up(folder, name, [&] {
    return next_fstatat64.exists() ? next_fstatat64(folder, name, facts, flags)
                                   : stat_by_kernel(folder, name, facts, flags);
  });
}
FEEDBENCH_WRAP(int, statx, int folder, const char* name, int flags, unsigned mask, void* facts) {
  return looking_up(folder, name, [&] { return next_statx(folder, name, flags, mask, facts); });
}
FEEDBENCH_WRAP(int, access, const char* name, int mode) {
  return looking_up(AT_FDCWD, name, [&] { return next_access(name, mode); });
}
FEEDBENCH_WRAP(int, faccessat, int folder, const char* name, int mode, int flags) {
  return looking_up(folder, name, [&] { return next_faccessat(folder, name, mode, flags); });
}

// What stat is in programs that were built before glibc 2.33, as Python's wheels are.
FEEDBENCH_WRAP(int, __xstat, int version, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] { return next___xstat(version, name, facts); });
}
FEEDBENCH_WRAP(int, __xstat64, int version, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] { return next___xstat64(version, name, facts); });
}
FEEDBENCH_WRAP(int, __lxstat, int version, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] { return next___lxstat(version, name, facts); });
}
FEEDBENCH_WRAP(int, __lxstat64, int version, const char* name, void* facts) {
  return looking_up(AT_FDCWD, name, [&] { return next___lxstat64(version, name, facts); });
}
FEEDBENCH_WRAP(int, __fxstatat, int version, int folder, const char* name, void* facts, int flags) {
  return looking_up(folder, name, [&] { return next___fxstatat(version, folder, name, facts, flags); });
}
FEEDBENCH_WRAP(int, __fxstatat64, int version, int folder, const char* name, void* facts, int flags) {
  return looking_up(folder, name, [&] { return next___fxstatat64(version, folder, name, facts, flags); });
}

FEEDBENCH_WRAP(int, rename, const char* from, const char* to) {
  return renaming(AT_FDCWD, from, AT_FDCWD, to, [&] { return next_rename(from, to); });
}
FEEDBENCH_WRAP(int, renameat, int from_folder, const char* from, int to_folder, const char* to) {
  return renaming(from_folder, from, to_folder, to,
                  [&] { return next_renameat(from_folder, from, to_folder, to); });
}
FEEDBENCH_WRAP(int, renameat2, int from_folder, const char* from, int to_folder, const char* to,
               unsigned flags) {
  return renaming(from_folder, from, to_folder, to,
                  [&] { return next_renameat2(from_folder, from, to_folder, to, flags); });
}
FEEDBENCH_WRAP(int, unlink, const char* name) {
  return naming(EventKind::kRemove, AT_FDCWD, name, [&] { return next_unlink(name); });
}
FEEDBENCH_WRAP(int, unlinkat, int folder, const char* name, int flags) {
  return naming(EventKind::kRemove, folder, name, [&] { return next_unlinkat(folder, name, flags); });
}
FEEDBENCH_WRAP(int, remove, const char* name) {
  return naming(EventKind::kRemove, AT_FDCWD, name, [&] { return next_remove(name); });
}

FEEDBENCH_WRAP(int, chdir, const char* name) { return after_folder_change(next_chdir(name)); }
FEEDBENCH_WRAP(int, fchdir, int folder) { return after_folder_change(next_fchdir(folder)); }

FEEDBENCH_WRAP(void*, readdir, DIR* folder) {
  return listing(folder, [&] { return next_readdir(folder); });
}
FEEDBENCH_WRAP(void*, readdir64, DIR* folder) {
  return listing(folder, [&] { return next_readdir64(folder); });
}
FEEDBENCH_WRAP(int, closedir, DIR* folder) {
  // The C library answers a null folder with an error.
  const int descriptor = folder == nullptr ? -1 : dirfd(folder);
  OpenFile* const entry = entry_of(descriptor);
  if (entry != nullptr) {
    const KeptErrno kept;
    note_listing(Path::of_descriptor(descriptor), entry->listed_entries, entry->listing_nanoseconds);
    entry->listed_entries = 0;
    entry->listing_nanoseconds = 0;
  }
  return closing(descriptor, [&] { return next_closedir(folder); });
}
FEEDBENCH_WRAP(int, scandir, const char* name, void* list, void* filter, void* order) {
  return scanning(name, [&] { return next_scandir(name, list, filter, order); });
}
FEEDBENCH_WRAP(int, scandir64, const char* name, void* list, void* filter, void* order) {
  return scanning(name, [&] { return next_scandir64(name, list, filter, order); });
}

}  // namespace feedbench::preload

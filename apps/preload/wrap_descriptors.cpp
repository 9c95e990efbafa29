// The calls that open, close, sync and map files.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

#include "open_files.hpp"
#include "wrap.hpp"

namespace feedbench::preload {
namespace {

template <class Call>
int opening(int folder, const char* name, int flags, const Call& call) {
  if (!is_recording()) return call();
  const uint64_t start = now();
  const int descriptor = call();
  note_open(descriptor, folder, name, flags, start);
  return descriptor;
}

template <class Call>
int acting_on(int descriptor, EventKind kind, uint64_t detail, const Call& call) {
  const uint64_t handle = handle_of(descriptor);
  if (handle == 0) return call();
  const uint64_t start = now();
  const int result = call();
  note(kind, start, now(), values_of(trace::OnFile{.handle = handle, .detail = detail}));
  return result;
}

template <class Function>
void* mapping(Next<Function>& next, void* address, size_t length, int protection, int flags, int descriptor,
              off_t offset) {
  // An allocator maps memory as it starts, and looking up the next function may allocate.
  const bool is_anonymous = (flags & MAP_ANONYMOUS) != 0;
  if (is_anonymous && !next.is_looked_up())
    return std::bit_cast<void*>(
        syscall(SYS_mmap, address, length, long{protection}, long{flags}, long{descriptor}, offset));
  const uint64_t handle = is_anonymous ? 0 : handle_of(descriptor);
  if (handle == 0) return next(address, length, protection, flags, descriptor, offset);
  const uint64_t start = now();
  void* const mapped = next(address, length, protection, flags, descriptor, offset);
  const trace::Transfer range{.handle = handle,
                              .offset = static_cast<uint64_t>(offset),
                              .requested = length,
                              .bytes = mapped == MAP_FAILED ? 0 : length};
  note(EventKind::kMap, start, now(), values_of(range));
  return mapped;
}

}  // namespace

// The mode of an open is a variadic argument, which x86-64 and aarch64 pass as they do any other.

FEEDBENCH_WRAP(int, open, const char* name, int flags, mode_t mode) {
  return opening(AT_FDCWD, name, flags, [&] { return next_open(name, flags, mode); });
}
FEEDBENCH_WRAP(int, open64, const char* name, int flags, mode_t mode) {
  return opening(AT_FDCWD, name, flags, [&] { return next_open64(name, flags, mode); });
}
FEEDBENCH_WRAP(int, __open_2, const char* name, int flags) {
  return opening(AT_FDCWD, name, flags, [&] { return next___open_2(name, flags); });
}
FEEDBENCH_WRAP(int, __open64_2, const char* name, int flags) {
  return opening(AT_FDCWD, name, flags, [&] { return next___open64_2(name, flags); });
}
FEEDBENCH_WRAP(int, openat, int folder, const char* name, int flags, mode_t mode) {
  return opening(folder, name, flags, [&] { return next_openat(folder, name, flags, mode); });
}
FEEDBENCH_WRAP(int, openat64, int folder, const char* name, int flags, mode_t mode) {
  return opening(folder, name, flags, [&] { return next_openat64(folder, name, flags, mode); });
}
FEEDBENCH_WRAP(int, __openat_2, int folder, const char* name, int flags) {
  return opening(folder, name, flags, [&] { return next___openat_2(folder, name, flags); });
}
FEEDBENCH_WRAP(int, __openat64_2, int folder, const char* name, int flags) {
  return opening(folder, name, flags, [&] { return next___openat64_2(folder, name, flags); });
}
FEEDBENCH_WRAP(int, creat, const char* name, mode_t mode) {
  return opening(AT_FDCWD, name, O_WRONLY, [&] { return next_creat(name, mode); });
}
FEEDBENCH_WRAP(int, creat64, const char* name, mode_t mode) {
  return opening(AT_FDCWD, name, O_WRONLY, [&] { return next_creat64(name, mode); });
}

FEEDBENCH_WRAP(int, close, int descriptor) {
  return closing(descriptor, [&] { return next_close(descriptor); });
}
FEEDBENCH_WRAP(int, close_range, unsigned first, unsigned last, int flags) {
  // With flags it only marks descriptors, or closes them for one thread.
  if (flags == 0) release_range(first, last);
  // A program may look this up, and find the wrapper, where glibc is older than 2.34.
  constexpr long kCloseRange = 436;
  if (!next_close_range.exists()) return static_cast<int>(syscall(kCloseRange, first, last, flags));
  return next_close_range(first, last, flags);
}
FEEDBENCH_WRAP(int, dup2, int from, int to) {
  return closing(from == to ? -1 : to, [&] { return next_dup2(from, to); });
}
FEEDBENCH_WRAP(int, dup3, int from, int to, int flags) {
  return closing(from == to ? -1 : to, [&] { return next_dup3(from, to, flags); });
}

FEEDBENCH_WRAP(int, fsync, int descriptor) {
  return acting_on(descriptor, EventKind::kSync, 0, [&] { return next_fsync(descriptor); });
}
FEEDBENCH_WRAP(int, fdatasync, int descriptor) {
  return acting_on(descriptor, EventKind::kSync, 0, [&] { return next_fdatasync(descriptor); });
}
FEEDBENCH_WRAP(int, posix_fadvise, int descriptor, off_t offset, off_t length, int advice) {
  return acting_on(descriptor, EventKind::kAdvice, advice,
                   [&] { return next_posix_fadvise(descriptor, offset, length, advice); });
}
FEEDBENCH_WRAP(int, posix_fadvise64, int descriptor, off_t offset, off_t length, int advice) {
  return acting_on(descriptor, EventKind::kAdvice, advice,
                   [&] { return next_posix_fadvise64(descriptor, offset, length, advice); });
}

// Python asks this of a file only when it is about to give it a buffer of the file system's block size.
FEEDBENCH_WRAP(int, isatty, int descriptor) {
  return acting_on(descriptor, EventKind::kBuffered, 0, [&] { return next_isatty(descriptor); });
}

FEEDBENCH_WRAP(void*, mmap, void* address, size_t length, int protection, int flags, int descriptor,
               off_t offset) {
  return mapping(next_mmap, address, length, protection, flags, descriptor, offset);
}
FEEDBENCH_WRAP(void*, mmap64, void* address, size_t length, int protection, int flags, int descriptor,
               off_t offset) {
  return mapping(next_mmap64, address, length, protection, flags, descriptor, offset);
}

// A client of an object store shows only by its connections.
FEEDBENCH_WRAP(int, connect, int socket, const sockaddr* address, socklen_t length) {
  const int result = next_connect(socket, address, length);
  const bool is_under_way = result == 0 || errno == EINPROGRESS;
  if (is_under_way && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
    // Both families have the port in the same place.
    const uint16_t port = ntohs(reinterpret_cast<const sockaddr_in*>(address)->sin_port);
    note_now(EventKind::kConnect, values_of(trace::Connection{.port = port}));
  }
  return result;
}

}  // namespace feedbench::preload

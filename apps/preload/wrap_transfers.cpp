// The calls that read and write descriptors.

#include <sys/types.h>
#include <sys/uio.h>

#include "open_files.hpp"
#include "tfrecord_lengths.hpp"
#include "wrap.hpp"

namespace feedbench::preload {
namespace {

/// In place of an offset: wherever the descriptor stands.
constexpr off_t kCurrent = -1;

/// A read or a write as the job has asked for it.
struct Request {
  EventKind kind{};
  int descriptor = 0;
  off_t offset = kCurrent;
  size_t bytes = 0;
  const void* read_into = nullptr;  ///< Where a read has one buffer.
  const iovec* parts = nullptr;     ///< In place of `bytes`.
  int part_count = 0;
};

Request read_of(int descriptor, const void* buffer, size_t bytes, off_t offset = kCurrent) {
  return {.kind = EventKind::kRead,
          .descriptor = descriptor,
          .offset = offset,
          .bytes = bytes,
          .read_into = buffer};
}

Request write_of(int descriptor, size_t bytes, off_t offset = kCurrent) {
  return {.kind = EventKind::kWrite, .descriptor = descriptor, .offset = offset, .bytes = bytes};
}

Request read_in_parts(int descriptor, const iovec* parts, int count, off_t offset = kCurrent) {
  return {.kind = EventKind::kRead,
          .descriptor = descriptor,
          .offset = offset,
          .parts = parts,
          .part_count = count};
}

Request write_in_parts(int descriptor, const iovec* parts, int count, off_t offset = kCurrent) {
  return {.kind = EventKind::kWrite,
          .descriptor = descriptor,
          .offset = offset,
          .parts = parts,
          .part_count = count};
}

/// The offset from which a descriptor has just moved on by so many bytes. Negative if it has none.
off_t take_offset(int descriptor, ssize_t moved) {
  OpenFile* const entry = entry_of(descriptor);
  if (entry == nullptr) return -1;
  if (knows_position(*entry))
    return static_cast<off_t>(entry->position.fetch_add(moved, std::memory_order_relaxed));
  const int64_t position = position_of(descriptor);
  entry->position.store(position, std::memory_order_relaxed);
  return position - moved;
}

off_t after_seek(int descriptor, off_t position) {
  OpenFile* const entry = entry_of(descriptor);
  const bool is_noted = handle_of(descriptor) != 0;
  if (entry != nullptr && is_noted && position >= 0)
    entry->position.store(position, std::memory_order_relaxed);
  return position;
}

void note_transfer(const Request& request, uint64_t handle, uint64_t start, ssize_t result) {
  const uint64_t end = now();
  const ssize_t moved = result < 0 ? 0 : result;
  const off_t offset = request.offset == kCurrent ? take_offset(request.descriptor, moved) : request.offset;
  // A pipe or a socket has taken the number of a file that was closed unseen.
  if (offset < 0) return;
  trace::Transfer transfer{.handle = handle,
                           .offset = static_cast<uint64_t>(offset),
                           .requested = request.bytes,
                           .bytes = static_cast<uint64_t>(moved)};
  // After a failure, the list of parts may not be readable.
  for (int part = 0; result >= 0 && part < request.part_count; ++part)
    transfer.requested += request.parts[part].iov_len;
  note(request.kind, start, end, values_of(transfer));
  if (offset == 0 && request.read_into != nullptr)
    note_tfrecord_lengths(handle, {static_cast<const char*>(request.read_into), transfer.bytes});
}

template <class Call>
ssize_t transferring(const Request& request, const Call& call) {
  const uint64_t handle = handle_of(request.descriptor);
  if (handle == 0) return call();
  const uint64_t start = now();
  const ssize_t result = call();
  note_transfer(request, handle, start, result);
  return result;
}

/// For a call that copies between two descriptors. An offset is null for the descriptor's own.
template <class Call>
ssize_t copying(int from, const off_t* from_offset, int to, const off_t* to_offset, size_t bytes,
                const Call& call) {
  const Request source = read_of(from, nullptr, bytes, from_offset == nullptr ? kCurrent : *from_offset);
  const Request target = write_of(to, bytes, to_offset == nullptr ? kCurrent : *to_offset);
  return transferring(target, [&] { return transferring(source, call); });
}

}  // namespace

FEEDBENCH_WRAP(off_t, lseek, int file, off_t offset, int whence) {
  return after_seek(file, next_lseek(file, offset, whence));
}
FEEDBENCH_WRAP(off_t, lseek64, int file, off_t offset, int whence) {
  return after_seek(file, next_lseek64(file, offset, whence));
}

FEEDBENCH_WRAP(ssize_t, read, int file, void* buffer, size_t bytes) {
  return transferring(read_of(file, buffer, bytes), [&] { return next_read(file, buffer, bytes); });
}
FEEDBENCH_WRAP(ssize_t, __read_chk, int file, void* buffer, size_t bytes, size_t room) {
  return transferring(read_of(file, buffer, bytes),
                      [&] { return next___read_chk(file, buffer, bytes, room); });
}
FEEDBENCH_WRAP(ssize_t, pread, int file, void* buffer, size_t bytes, off_t at) {
  return transferring(read_of(file, buffer, bytes, at), [&] { return next_pread(file, buffer, bytes, at); });
}
FEEDBENCH_WRAP(ssize_t, pread64, int file, void* buffer, size_t bytes, off_t at) {
  return transferring(read_of(file, buffer, bytes, at),
                      [&] { return next_pread64(file, buffer, bytes, at); });
}
FEEDBENCH_WRAP(ssize_t, __pread_chk, int file, void* buffer, size_t bytes, off_t at, size_t room) {
  return transferring(read_of(file, buffer, bytes, at),
                      [&] { return next___pread_chk(file, buffer, bytes, at, room); });
}
FEEDBENCH_WRAP(ssize_t, __pread64_chk, int file, void* buffer, size_t bytes, off_t at, size_t room) {
  return transferring(read_of(file, buffer, bytes, at),
                      [&] { return next___pread64_chk(file, buffer, bytes, at, room); });
}
FEEDBENCH_WRAP(ssize_t, readv, int file, const iovec* parts, int count) {
  return transferring(read_in_parts(file, parts, count), [&] { return next_readv(file, parts, count); });
}
FEEDBENCH_WRAP(ssize_t, preadv, int file, const iovec* parts, int count, off_t at) {
  return transferring(read_in_parts(file, parts, count, at),
                      [&] { return next_preadv(file, parts, count, at); });
}
FEEDBENCH_WRAP(ssize_t, preadv64, int file, const iovec* parts, int count, off_t at) {
  return transferring(read_in_parts(file, parts, count, at),
                      [&] { return next_preadv64(file, parts, count, at); });
}
FEEDBENCH_WRAP(ssize_t, preadv2, int file, const iovec* parts, int count, off_t at, int flags) {
  return transferring(read_in_parts(file, parts, count, at),
                      [&] { return next_preadv2(file, parts, count, at, flags); });
}
FEEDBENCH_WRAP(ssize_t, preadv64v2, int file, const iovec* parts, int count, off_t at, int flags) {
  return transferring(read_in_parts(file, parts, count, at),
                      [&] { return next_preadv64v2(file, parts, count, at, flags); });
}

FEEDBENCH_WRAP(ssize_t, write, int file, const void* buffer, size_t bytes) {
  return transferring(write_of(file, bytes), [&] { return next_write(file, buffer, bytes); });
}
FEEDBENCH_WRAP(ssize_t, pwrite, int file, const void* buffer, size_t bytes, off_t at) {
  return transferring(write_of(file, bytes, at), [&] { return next_pwrite(file, buffer, bytes, at); });
}
FEEDBENCH_WRAP(ssize_t, pwrite64, int file, const void* buffer, size_t bytes, off_t at) {
  return transferring(write_of(file, bytes, at), [&] { return next_pwrite64(file, buffer, bytes, at); });
}
FEEDBENCH_WRAP(ssize_t, writev, int file, const iovec* parts, int count) {
  return transferring(write_in_parts(file, parts, count), [&] { return next_writev(file, parts, count); });
}
FEEDBENCH_WRAP(ssize_t, pwritev, int file, const iovec* parts, int count, off_t at) {
  return transferring(write_in_parts(file, parts, count, at),
                      [&] { return next_pwritev(file, parts, count, at); });
}
FEEDBENCH_WRAP(ssize_t, pwritev64, int file, const iovec* parts, int count, off_t at) {
  return transferring(write_in_parts(file, parts, count, at),
                      [&] { return next_pwritev64(file, parts, count, at); });
}
FEEDBENCH_WRAP(ssize_t, pwritev2, int file, const iovec* parts, int count, off_t at, int flags) {
  return transferring(write_in_parts(file, parts, count, at),
                      [&] { return next_pwritev2(file, parts, count, at, flags); });
}
FEEDBENCH_WRAP(ssize_t, pwritev64v2, int file, const iovec* parts, int count, off_t at, int flags) {
  return transferring(write_in_parts(file, parts, count, at),
                      [&] { return next_pwritev64v2(file, parts, count, at, flags); });
}

FEEDBENCH_WRAP(ssize_t, sendfile, int to, int from, off_t* at, size_t bytes) {
  return copying(from, at, to, nullptr, bytes, [&] { return next_sendfile(to, from, at, bytes); });
}
FEEDBENCH_WRAP(ssize_t, sendfile64, int to, int from, off_t* at, size_t bytes) {
  return copying(from, at, to, nullptr, bytes, [&] { return next_sendfile64(to, from, at, bytes); });
}
FEEDBENCH_WRAP(ssize_t, copy_file_range, int from, off_t* from_at, int to, off_t* to_at, size_t bytes,
               unsigned flags) {
  return copying(from, from_at, to, to_at, bytes,
                 [&] { return next_copy_file_range(from, from_at, to, to_at, bytes, flags); });
}

}  // namespace feedbench::preload

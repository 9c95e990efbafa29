// The calls of stdio. The C library reads and writes a stream's descriptor without passing through any
// wrapper. So these look at how far the descriptor has moved, and note the reads or writes that this stands
// for. A call that the stream's buffer serves is passed on at once. What functions without a wrapper have
// moved, such as fprintf and fscanf, is noted with the stream's next call or its close.

#include <fcntl.h>
#include <stdio_ext.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "open_files.hpp"
#include "wrap.hpp"

namespace feedbench::preload {
namespace {

/// -1 for a stream without one. Unlike fileno, it leaves `errno` alone.
int descriptor_of(const FILE* stream) { return stream == nullptr ? -1 : stream->_fileno; }

/// The bytes that a stream has read and not yet handed out.
size_t buffered_in(const FILE* stream) { return stream->_IO_read_end - stream->_IO_read_ptr; }

bool has_buffered_line(const FILE* stream, int delimiter) {
  return buffered_in(stream) > 0 &&
         std::memchr(stream->_IO_read_ptr, delimiter, buffered_in(stream)) != nullptr;
}

bool has_room_for(const FILE* stream, size_t bytes) {
  return stream->_IO_write_end - stream->_IO_write_ptr >= static_cast<ptrdiff_t>(bytes);
}

/// A stream of a plain file, while it is being recorded.
class NotedStream {
 public:
  explicit NotedStream(FILE* stream)
      : stream_(stream), descriptor_(descriptor_of(stream)), handle_(handle_of(descriptor_)) {
    if (handle_ != 0) entry_ = entry_of(descriptor_);
    // Calls without a wrapper move a stream's descriptor too.
    if (entry_ != nullptr) entry_->sole_since.store(0, std::memory_order_relaxed);
  }

  explicit operator bool() const { return entry_ != nullptr; }

  /// Notes what has been moved since the last look, by a call that began at `start`. The first `direct_bytes`
  /// of a read have gone past the buffer, and all others have filled it.
  void note_moved(uint64_t start, size_t direct_bytes = 0) {
    const uint64_t end = now();
    const int64_t position = position_of(descriptor_);
    uint64_t offset = entry_->position;
    entry_->position = position;
    // C++'s file streams and others read the descriptor themselves, and never give the stream a buffer.
    if (position < 0 || buffer_size() == 0) return;
    const EventKind kind = __fwriting(stream_) != 0 ? EventKind::kWrite : EventKind::kRead;
    if (kind == EventKind::kWrite) direct_bytes = position - offset;
    if (kind == EventKind::kRead && offset == 0)
      note_now(EventKind::kBuffered, values_of(trace::OnFile{.handle = handle_}));
    // After a function without a wrapper, any number of buffers may have passed, which must not flood the
    // ring.
    constexpr uint64_t kMostEvents = 4096;
    const uint64_t piece = std::max(buffer_size(), (position - offset) / kMostEvents);
    while (offset < static_cast<uint64_t>(position)) {
      const uint64_t requested = direct_bytes > 0 ? direct_bytes : piece;
      const uint64_t bytes = std::min(requested, position - offset);
      const trace::Transfer transfer{
          .handle = handle_, .offset = offset, .requested = requested, .bytes = bytes};
      note(kind, start, end, values_of(transfer));
      offset += bytes;
      direct_bytes = 0;
      start = end;
    }
  }

  /// Before a seek or a close: notes what has been moved, and the buffered bytes that the call will write.
  void note_before_leaving() {
    const uint64_t time = now();
    note_moved(time);
    const uint64_t pending = __fpending(stream_);
    if (pending == 0) return;
    const trace::Transfer write{
        .handle = handle_, .offset = entry_->position, .requested = pending, .bytes = pending};
    note(EventKind::kWrite, time, time, values_of(write));
  }

  /// Notes the read with which a seek, that began at `start`, has filled the buffer.
  void note_seek(uint64_t start) {
    const uint64_t end = now();
    const int64_t position = position_of(descriptor_);
    const uint64_t filled = stream_->_IO_read_end - stream_->_IO_read_base;
    const bool has_moved = position >= 0 && static_cast<uint64_t>(position) != entry_->position;
    entry_->position = position;
    if (!has_moved || filled == 0 || filled > static_cast<uint64_t>(position)) return;
    const trace::Transfer read{
        .handle = handle_, .offset = position - filled, .requested = buffer_size(), .bytes = filled};
    note(EventKind::kRead, start, end, values_of(read));
  }

  [[nodiscard]] size_t buffer_size() const { return stream_->_IO_buf_end - stream_->_IO_buf_base; }

 private:
  FILE* stream_;
  int descriptor_;
  uint64_t handle_;
  OpenFile* entry_ = nullptr;
};

/// Makes a call on a stream. `is_served` says that it will not need the descriptor. `missing_bytes` are those
/// of a read of a known size that the buffer lacks.
template <class Call>
auto streaming(FILE* stream, bool is_served, size_t missing_bytes, const Call& call) {
  if (is_served) return call();
  NotedStream noted(stream);
  if (!noted) return call();
  const uint64_t start = now();
  const auto result = call();
  // The C library reads whole blocks straight into the caller's memory.
  const size_t block = std::max<size_t>(noted.buffer_size(), 1);
  noted.note_moved(start, missing_bytes / block * block);
  return result;
}

template <class Call>
auto reading(FILE* stream, size_t bytes, const Call& call) {
  const size_t buffered = buffered_in(stream);
  return streaming(stream, bytes <= buffered, bytes - buffered, call);
}

template <class Call>
auto reading_line(FILE* stream, int delimiter, const Call& call) {
  // Another thread may be moving the buffer's pointers, which must be sound to be followed.
  const bool is_locked = is_recording() && ftrylockfile(stream) == 0;
  const bool is_served = is_locked && has_buffered_line(stream, delimiter);
  if (is_locked) funlockfile(stream);
  return streaming(stream, is_served, 0, call);
}

template <class Call>
int seeking(FILE* stream, const Call& call) {
  NotedStream noted(stream);
  if (!noted) return call();
  noted.note_before_leaving();
  const uint64_t start = now();
  const int result = call();
  noted.note_seek(start);
  return result;
}

int flags_of_mode(std::string_view mode) {
  if (mode.starts_with('a')) return O_WRONLY | O_APPEND;
  return mode.starts_with('r') && mode.find('+') == std::string_view::npos ? O_RDONLY : O_WRONLY;
}

template <class Call>
FILE* opening_stream(const char* name, const char* mode, const Call& call) {
  if (!is_recording()) return call();
  const uint64_t start = now();
  FILE* const stream = call();
  const int descriptor = descriptor_of(stream);
  note_open(descriptor, AT_FDCWD, name, flags_of_mode(mode), start);
  const uint64_t handle = handle_of(descriptor);
  OpenFile* const entry = entry_of(descriptor);
  if (handle != 0 && entry != nullptr && mode[0] == 'a') entry->position = position_of(descriptor);
  return stream;
}

template <class Call>
auto closing_stream(FILE* stream, const Call& call) {
  NotedStream noted(stream);
  if (noted) noted.note_before_leaving();
  return closing(descriptor_of(stream), call);
}

}  // namespace

FEEDBENCH_WRAP(FILE*, fopen, const char* name, const char* mode) {
  return opening_stream(name, mode, [&] { return next_fopen(name, mode); });
}
FEEDBENCH_WRAP(FILE*, fopen64, const char* name, const char* mode) {
  return opening_stream(name, mode, [&] { return next_fopen64(name, mode); });
}
FEEDBENCH_WRAP(FILE*, freopen, const char* name, const char* mode, FILE* stream) {
  return opening_stream(
      name, mode, [&] { return closing_stream(stream, [&] { return next_freopen(name, mode, stream); }); });
}
FEEDBENCH_WRAP(FILE*, freopen64, const char* name, const char* mode, FILE* stream) {
  return opening_stream(
      name, mode, [&] { return closing_stream(stream, [&] { return next_freopen64(name, mode, stream); }); });
}
FEEDBENCH_WRAP(int, fclose, FILE* stream) {
  return closing_stream(stream, [&] { return next_fclose(stream); });
}

FEEDBENCH_WRAP(size_t, fread, void* buffer, size_t size, size_t count, FILE* stream) {
  return reading(stream, size * count, [&] { return next_fread(buffer, size, count, stream); });
}
FEEDBENCH_WRAP(size_t, fread_unlocked, void* buffer, size_t size, size_t count, FILE* stream) {
  return reading(stream, size * count, [&] { return next_fread_unlocked(buffer, size, count, stream); });
}
FEEDBENCH_WRAP(size_t, __fread_chk, void* buffer, size_t room, size_t size, size_t count, FILE* stream) {
  return reading(stream, size * count, [&] { return next___fread_chk(buffer, room, size, count, stream); });
}
FEEDBENCH_WRAP(size_t, __fread_unlocked_chk, void* buffer, size_t room, size_t size, size_t count,
               FILE* stream) {
  return reading(stream, size * count,
                 [&] { return next___fread_unlocked_chk(buffer, room, size, count, stream); });
}
FEEDBENCH_WRAP(int, fgetc, FILE* stream) {
  return reading(stream, 1, [&] { return next_fgetc(stream); });
}
FEEDBENCH_WRAP(int, getc, FILE* stream) {
  return reading(stream, 1, [&] { return next_getc(stream); });
}
// What the inline getc_unlocked calls once the buffer is empty.
FEEDBENCH_WRAP(int, __uflow, FILE* stream) {
  return reading(stream, 1, [&] { return next___uflow(stream); });
}
FEEDBENCH_WRAP(char*, fgets, char* line, int size, FILE* stream) {
  return reading_line(stream, '\n', [&] { return next_fgets(line, size, stream); });
}
FEEDBENCH_WRAP(char*, fgets_unlocked, char* line, int size, FILE* stream) {
  return reading_line(stream, '\n', [&] { return next_fgets_unlocked(line, size, stream); });
}
FEEDBENCH_WRAP(char*, __fgets_chk, char* line, size_t room, int size, FILE* stream) {
  return reading_line(stream, '\n', [&] { return next___fgets_chk(line, room, size, stream); });
}
FEEDBENCH_WRAP(ssize_t, getline, char** line, size_t* room, FILE* stream) {
  return reading_line(stream, '\n', [&] { return next_getline(line, room, stream); });
}
FEEDBENCH_WRAP(ssize_t, getdelim, char** line, size_t* room, int delimiter, FILE* stream) {
  return reading_line(stream, delimiter, [&] { return next_getdelim(line, room, delimiter, stream); });
}
FEEDBENCH_WRAP(ssize_t, __getdelim, char** line, size_t* room, int delimiter, FILE* stream) {
  return reading_line(stream, delimiter, [&] { return next___getdelim(line, room, delimiter, stream); });
}

FEEDBENCH_WRAP(size_t, fwrite, const void* buffer, size_t size, size_t count, FILE* stream) {
  return streaming(stream, has_room_for(stream, size * count), 0,
                   [&] { return next_fwrite(buffer, size, count, stream); });
}
FEEDBENCH_WRAP(size_t, fwrite_unlocked, const void* buffer, size_t size, size_t count, FILE* stream) {
  return streaming(stream, has_room_for(stream, size * count), 0,
                   [&] { return next_fwrite_unlocked(buffer, size, count, stream); });
}
FEEDBENCH_WRAP(int, fflush, FILE* stream) {
  return streaming(stream, /*is_served=*/false, 0, [&] { return next_fflush(stream); });
}

FEEDBENCH_WRAP(int, fseek, FILE* stream, long offset, int whence) {
  return seeking(stream, [&] { return next_fseek(stream, offset, whence); });
}
FEEDBENCH_WRAP(int, fseeko, FILE* stream, off_t offset, int whence) {
  return seeking(stream, [&] { return next_fseeko(stream, offset, whence); });
}
FEEDBENCH_WRAP(int, fseeko64, FILE* stream, off_t offset, int whence) {
  return seeking(stream, [&] { return next_fseeko64(stream, offset, whence); });
}
FEEDBENCH_WRAP(int, fsetpos, FILE* stream, const void* position) {
  return seeking(stream, [&] { return next_fsetpos(stream, position); });
}
FEEDBENCH_WRAP(int, fsetpos64, FILE* stream, const void* position) {
  return seeking(stream, [&] { return next_fsetpos64(stream, position); });
}
FEEDBENCH_WRAP(void, rewind, FILE* stream) {
  seeking(stream, [&] {
    next_rewind(stream);
    return 0;
  });
}

}  // namespace feedbench::preload

#include "open_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "paths.hpp"
#include "wrap.hpp"

namespace feedbench::preload {
namespace {

// The values of `OpenFile::handle` that are no handles.
constexpr uint64_t kUnknown = 0;
constexpr uint64_t kNoPlainFile = UINT64_MAX;

/// Only the pages that are used take memory.
std::array<OpenFile, size_t{1} << 17U> open_files;
/// Above every descriptor that has an entry.
std::atomic<int> descriptors_used{0};

/// Counts the calls of `share_open_files`, from 1.
std::atomic<uint64_t> sharings{1};

uint64_t flags_for_trace(int flags) {
  uint64_t bits = 0;
  if ((flags & O_ACCMODE) != O_RDONLY) bits |= trace::kOpenWrites;
  if ((flags & O_APPEND) != 0) bits |= trace::kOpenAppends;
  if ((flags & O_DIRECT) != 0) bits |= trace::kOpenDirect;
  return bits;
}

/// Fills a descriptor's entry. The result has a handle only for a plain file.
trace::Opening enter(OpenFile& entry, int descriptor, uint64_t flags) {
  int used = descriptors_used.load();
  while (used <= descriptor) descriptors_used.compare_exchange_weak(used, descriptor + 1);
  // Without AT_STATX_DONT_SYNC, a network file system might ask its server, which the job has not.
  struct statx facts{};
  syscall(SYS_statx, descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &facts);
  const uint64_t handle = S_ISREG(facts.stx_mode) ? new_handle() : 0;
  const bool is_sole = (flags & (trace::kOpenAppends | trace::kOpenInherited)) == 0;
  entry.position.store(0, std::memory_order_relaxed);
  entry.sole_since.store(is_sole ? sharings.load() : 0, std::memory_order_relaxed);
  entry.handle.store(handle == 0 ? kNoPlainFile : handle, std::memory_order_relaxed);
  return {.handle = handle, .size = facts.stx_size, .block_size = facts.stx_blksize, .flags = flags};
}

uint64_t adopt(OpenFile& entry, int descriptor) {
  const KeptErrno kept;
  const long flags = syscall(SYS_fcntl, descriptor, F_GETFL);
  if (flags < 0 || is_in_borrowed_memory()) return 0;
  const trace::Opening opening =
      enter(entry, descriptor, flags_for_trace(static_cast<int>(flags)) | trace::kOpenInherited);
  if (opening.handle == 0) return 0;
  share_open_files();
  entry.position = position_of(descriptor);
  note_now(EventKind::kOpen, values_of(opening), Path::of_descriptor(descriptor).view());
  return opening.handle;
}

}  // namespace

OpenFile* entry_of(int descriptor) {
  const bool is_in_table = static_cast<size_t>(descriptor) < open_files.size();
  return is_in_table && is_recording() ? &open_files[descriptor] : nullptr;
}

uint64_t handle_of(int descriptor) {
  OpenFile* const entry = entry_of(descriptor);
  if (entry == nullptr) return 0;
  const uint64_t handle = entry->handle.load(std::memory_order_relaxed);
  if (handle == kUnknown) return adopt(*entry, descriptor);
  return handle == kNoPlainFile ? 0 : handle;
}

int64_t position_of(int descriptor) {
  const KeptErrno kept;
  return syscall(SYS_lseek, descriptor, 0L, SEEK_CUR);
}

bool knows_position(const OpenFile& entry) { return entry.sole_since == sharings; }

void share_open_files() { ++sharings; }

void note_open(int descriptor, int folder, const char* name, int flags, uint64_t start) {
  const uint64_t end = now();
  const KeptErrno kept;
  trace::Opening opening{.flags = flags_for_trace(flags)};
  if (descriptor < 0) {
    // After any other error, the name may not be readable.
    if (errno != ENOENT || name == nullptr) return;
  } else {
    OpenFile* const entry = entry_of(descriptor);
    if (entry == nullptr || is_in_borrowed_memory()) return;
    opening = enter(*entry, descriptor, opening.flags);
    if (opening.handle == 0) return;
  }
  const Path path = name == nullptr ? Path::of_descriptor(descriptor) : Path::of(folder, name);
  note(EventKind::kOpen, start, end, values_of(opening), path.view());
}

uint64_t release(int descriptor) {
  OpenFile* const entry = entry_of(descriptor);
  if (entry == nullptr) return 0;
  const uint64_t handle = entry->handle.load(std::memory_order_relaxed);
  if (handle == kUnknown || is_in_borrowed_memory()) return 0;
  entry->handle.store(kUnknown, std::memory_order_relaxed);
  return handle == kNoPlainFile ? 0 : handle;
}

void release_range(unsigned first, unsigned last) {
  const auto used = static_cast<unsigned>(descriptors_used.load());
  for (unsigned descriptor = first; descriptor <= last && descriptor < used; ++descriptor)
    closing(static_cast<int>(descriptor), [] { return 0; });
}

void forget_open_files() {
  const int used = descriptors_used.exchange(0);
  for (int descriptor = 0; descriptor < used; ++descriptor) open_files[descriptor].handle = kUnknown;
}

}  // namespace feedbench::preload

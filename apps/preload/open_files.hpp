#pragma once

// What the library knows of this process's descriptors. It learns of one at its open or else at its first
// use, so copies and inherited ones need no care. Any thread may call these functions, which keep `errno`.

#include <atomic>

#include "notes.hpp"

namespace feedbench::preload {

/// One descriptor. A listing is for one thread at a time.
struct OpenFile {
  std::atomic<uint64_t> handle;
  std::atomic<uint64_t> position;  ///< The descriptor's offset, up to which its transfers have been noted.
  /// See `knows_position`. 0 for a descriptor that others may always move.
  std::atomic<uint64_t> sole_since;
  uint64_t listed_entries;
  uint64_t listing_nanoseconds;
};

/// The entry of a descriptor. Null if nothing is being recorded, or the number is beyond the table.
OpenFile* entry_of(int descriptor);
/// The handle of a plain file. 0 for anything else, and if nothing is being recorded.
uint64_t handle_of(int descriptor);
/// The offset of a descriptor, or -1 if it has none.
int64_t position_of(int descriptor);

/// Whether an entry's position is sure to be its descriptor's offset, which spares a read a system call. That
/// is so from its open until the process forks or uses a copy of any descriptor.
bool knows_position(const OpenFile& entry);
/// Says that others may move the offsets of all descriptors that are open now.
void share_open_files();

/// Notes an open that began at `start` and has given `descriptor`, which is negative for a failure. `name` is
/// null where the call has none. `flags` are those of open(2).
void note_open(int descriptor, int folder, const char* name, int flags, uint64_t start);
/// Forgets a descriptor that is about to be closed, and returns its handle if the close is to be noted.
uint64_t release(int descriptor);
/// Notes the close of each descriptor from `first` to `last`, which are about to be closed.
void release_range(unsigned first, unsigned last);
/// Forgets all descriptors, in the child of a fork.
void forget_open_files();

/// Makes a call that closes the descriptor.
template <class Call>
auto closing(int descriptor, const Call& call) {
  const uint64_t handle = release(descriptor);
  if (handle == 0) return call();
  const uint64_t start = now();
  const auto result = call();
  note(EventKind::kClose, start, now(), values_of(trace::OnFile{.handle = handle}));
  return result;
}

}  // namespace feedbench::preload

#pragma once

// This process's end of the recording. Any thread may call these functions, also in a signal handler. They
// allocate nothing and take no lock. The library makes its own calls through syscall(), past its wrappers.

#include "trace/event.hpp"

namespace feedbench::preload {

using trace::EventKind;
using trace::values_of;

/// False outside `feedbench record`, and once its recording has ended.
bool is_recording();
/// In nanoseconds.
uint64_t now();
/// Adds an event of this thread, which has lasted from `start` to `end`, unless nothing is being recorded.
void note(EventKind kind, uint64_t start, uint64_t end, const trace::EventValues& values,
          std::string_view text = {});
/// Adds an event that takes no time.
void note_now(EventKind kind, const trace::EventValues& values, std::string_view text = {});
/// A number above 0 that no other open file of the job gets. Only while recording.
uint64_t new_handle();
/// Whether this is a child of vfork, which has its parent's memory and must leave it as it is.
bool is_in_borrowed_memory();

}  // namespace feedbench::preload

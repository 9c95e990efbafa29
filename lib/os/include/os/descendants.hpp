#pragma once

// The processes that a child of ours has started, and what they leave behind. With `Process`, this is the
// only code that sends a signal.

#include "os/process.hpp"

namespace feedbench {

/// From now on a descendant whose parent dies becomes this process's child, and so can be found.
void adopt_orphans();

/// Kills the adopted processes that descend from `ancestor`, and removes their files in shared memory. It
/// knows them by its mark or its session. Any other child stays, such as one that a shell left before its
/// `exec`.
void kill_orphans_of(const Process& ancestor);

/// Removes the files that Open MPI has made for a process of ours and its job, which a launcher that was
/// killed cannot.
void remove_mpi_files_of(pid_t process, pid_t launcher);

/// Whether a signal has stopped it.
bool is_stopped(pid_t process);
/// The child itself or one of its descendants, if a signal has stopped it.
std::optional<pid_t> find_stopped(const Process& child);

/// A variable of a process's environment as it was at its start, or the empty string.
std::string variable_of(pid_t process, std::string_view name);

/// The bytes that a process has read and written so far.
uint64_t bytes_moved_by(pid_t process);

}  // namespace feedbench

#pragma once

// The processes that a child of ours has started, and what they leave behind. With `Process`, this is the
// only code that sends a signal.

#include "os/process.hpp"

namespace feedbench {

/// From now on a descendant whose parent dies becomes this process's child, and so `kill_orphans_of` can find
/// it.
void adopt_orphans();

/// Kills the adopted processes that descend from `ancestor`, waits up to 2 s for them to end, and removes
/// their Open MPI files. A descendant is known by `ancestor`'s session, or by its `mark` in the environment.
/// Any other child is spared, such as one that a shell started before it ran feedbench with `exec`.
void kill_orphans_of(const Process& ancestor);

/// Removes the shared-memory files and the session folder that Open MPI has made for the job of `process`,
/// which a killed `launcher` cannot do. They are found among the mappings of `process`, so it must still be
/// running.
void remove_mpi_files_of(pid_t process, pid_t launcher);

/// Sends a signal to a child of this process that has not been waited for, so that its id is still its own.
void signal_child(pid_t child, int signal);

/// A process and all that are below it now.
std::vector<pid_t> family_of(pid_t process);
/// The path of the program that a process runs. Empty if it has ended, or this user may not look at it.
std::string program_of(pid_t process);

/// Whether a signal such as SIGSTOP has suspended the process. False if there is no such process.
bool is_stopped(pid_t process);
/// The id of the child, or of one of its descendants, that a signal has suspended. Nothing if none is
/// suspended, or the child has ended.
std::optional<pid_t> find_stopped(const Process& child);

/// The value that an environment variable had when the process started. Empty if it was not set, or this user
/// may not look at the process.
std::string variable_of(pid_t process, std::string_view name);

/// The bytes that a process has passed to read and write calls so far, on files and pipes alike. 0 if this
/// user may not look at the process.
uint64_t bytes_moved_by(pid_t process);

}  // namespace feedbench

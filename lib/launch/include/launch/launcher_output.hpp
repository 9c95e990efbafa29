#pragma once

// Reading the text that a launcher prints. A rank that is killed outright cannot send an event, so this text
// is the only account of what happened to it.

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace feedbench {

/// A failure that the launcher has reported.
struct LauncherReport {
  Error error;  ///< It names a rank, a host or both, where the launcher does.
  int pid = 0;  ///< Of the process that died. Hydra gives this and no rank, and Open MPI leaves it 0.
};

/// Finds the report of a rank that died, or of a host that was lost, in the output of Open MPI's launcher or
/// of Hydra. Nothing if there is none.
std::optional<LauncherReport> read_launcher_report(const std::string& output);

/// Removes Open MPI's lines on the states of its processes, and its harmless warnings, from `output`, which
/// must be whole lines. Returns the first rank that they show to have died of a signal, which is -1 if its
/// number cannot be read.
std::optional<int> take_state_lines(std::string& output);

/// The error for a rank that a signal has killed. `how` completes "killed by", as in "SIGKILL (signal 9)".
Error killed_rank_error(std::string_view how);

/// The first 4 KiB of the launcher's output, as a clause to end an error's cause. Empty if there is none.
std::string quoted_output(std::string_view output);

}  // namespace feedbench

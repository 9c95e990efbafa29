#pragma once

#include "launch/launcher.hpp"

namespace feedbench {

/// Raises this process's soft limits, which the launcher inherits. Throws when a hard one leaves too little
/// for the ranks on this machine to start, which makes launchers hang or kill themselves without a word.
void check_local_limits(const Launcher& launcher, const Hosts& hosts);

/// What on this machine may have kept MPI from starting, as the start of a fix: a limit of this process, or a
/// full folder. Empty when there is nothing of the kind.
std::string local_shortages();

}  // namespace feedbench

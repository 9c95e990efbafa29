#pragma once

#include "launch/launcher.hpp"

namespace feedbench {

/// Raises this process's soft limits, which the launcher inherits. Throws when a hard one leaves too little
/// for the ranks on this machine to start, which makes launchers hang or kill themselves without a word.
void check_local_limits(const Launcher& launcher, const Hosts& hosts);

}  // namespace feedbench

#pragma once

#include "bench/kind.hpp"

namespace feedbench {

/// Saves the checkpoints of a large model, runs the job's hook, and then loads them.
Kind checkpoint_kind();

}  // namespace feedbench

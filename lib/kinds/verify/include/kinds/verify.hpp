#pragma once

#include "bench/kind.hpp"

namespace feedbench {

/// Checks every file of a dataset. It names each bad one, and then fails.
Kind verify_kind();

}  // namespace feedbench

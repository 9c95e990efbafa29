#pragma once

#include "bench/registry.hpp"

namespace feedbench {

/// The program feedbench, with all its commands, over these tables. Returns the exit status.
int run_feedbench(int argc, char** argv, Tables tables);

}  // namespace feedbench

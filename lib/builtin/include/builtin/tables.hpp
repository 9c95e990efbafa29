#pragma once

#include "bench/registry.hpp"

namespace feedbench {

/// The kinds, back ends, formats and loaders that come with feedbench.
Tables builtin_tables();

}  // namespace feedbench

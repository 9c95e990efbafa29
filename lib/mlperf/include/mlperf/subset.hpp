#pragma once

#include "config/settings.hpp"

namespace feedbench {

/// On 8 ranks of a built-in model that is made for more, the overrides with which those ranks play their part
/// of the full job. Otherwise none.
Strings subset_overrides(const Settings& settings, uint64_t ranks);

}  // namespace feedbench

#pragma once

#include <string_view>

#include "config/settings.hpp"

namespace feedbench {

/// Throws a usage error when the overrides go beyond what MLPerf Storage v1.0 allows in "closed" or "open".
void check_category(const Settings& settings, std::string_view category);

}  // namespace feedbench

#pragma once

#include "flags.hpp"

namespace feedbench {

/// Adds --label.
void add_label_flag(CLI::App& command, Labels& labels);
/// Adds the flags of every command that measures, such as --label. The parser writes to `launch`, which must
/// outlive it.
void add_measuring_flags(CLI::App& command, LaunchOptions& launch);

}  // namespace feedbench

#pragma once

// The man page and the bash completion, which the build generates and installs.

#include "command.hpp"

namespace feedbench {

/// The meaning of each exit status, as --help and the man page give it.
constexpr const char* kExitStatuses =
    "0 complete, 1 failed, 2 bad usage, 3 AU missed under --require-au, 4 a loss under --fail-below, 128+N "
    "signal N.";

/// The man page of a program and its commands, in roff.
std::string man_page(const CLI::App& program);

/// A bash script that completes the program's commands and flags, and the built-in workloads.
std::string bash_completion(const CLI::App& program);

}  // namespace feedbench

#pragma once

// What the verdicts of several kinds have in common. All of it is pure.

#include "bench/summary.hpp"

namespace feedbench {

/// The verdict for a client that the job has left next to no CPU time in those phases, if there is one.
std::optional<Verdict> verdict_of_busy_host(const Run& run, const Phases& phases);
/// The closing lines that give a verdict.
std::string verdict_lines(const Verdict& verdict);

}  // namespace feedbench

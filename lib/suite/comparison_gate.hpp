#pragma once

#include "comparison.hpp"

namespace feedbench {

/// Adds to the gate of --fail-below what it finds of one suite. `rows` set that suite against the first.
void gate_system(Gate& gate, const ComparedSuite& first, const ComparedSuite& own,
                 const std::vector<SuiteRow>& rows);

}  // namespace feedbench

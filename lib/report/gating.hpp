#pragma once

#include "contrast.hpp"
#include "report/gate.hpp"

namespace feedbench {

/// Judges each folder against the first. `contrasts` must not be empty.
Gate apply_gate(const std::vector<Contrast>& contrasts, double threshold);

}  // namespace feedbench

#pragma once

// The figures of a flat-out run (bench/ceiling.hpp). All of it is pure.

#include "bench/ceiling.hpp"
#include "verdict.hpp"

namespace feedbench {

/// The ceiling that a run has measured. Nothing unless it ran flat out, and to its end.
std::optional<Ceiling> ceiling_of(const TrainingEvidence& evidence, const TrainingVerdict& verdict);

/// Adds the ceiling's figures and warnings to a summary that has all others, and makes its rate the one by
/// which systems are compared.
void add_ceiling(Summary& summary, const Ceiling& ceiling, const TrainingEvidence& evidence);

}  // namespace feedbench

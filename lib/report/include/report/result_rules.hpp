#pragma once

// What the rules say of a whole result.

#include "mlperf/edition.hpp"
#include "report/result.hpp"

namespace feedbench {

/// The edition of that name or, with no name, the one that the run followed.
Edition edition_of(const StoredRun& run, std::string name);

/// What the rules say of one run alone, from its configuration and its clients.
Assessment assess_run(const Registry& registry, const Edition& edition, const StoredRun& run);

/// The division and all checks: each run's own, of which the worst holds, and those that span runs. It needs
/// the result's figures, warm-up and longest row, and leaves `claimed` false.
Assessment assess_result(const Registry& registry, const Edition& edition, const Result& result);

/// Whether a run's rules are shown without being asked for.
bool claims_rules(const Registry& registry, const Edition& edition, const StoredRun& run);

}  // namespace feedbench

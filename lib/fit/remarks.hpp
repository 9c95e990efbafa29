#pragma once

// What a fit says besides its keys. None of these sentences has a name from the trace.

#include "pace.hpp"

namespace feedbench::fit {

/// Why the traces lack a part of the job, if they do.
Strings gaps_in_traces(const Survey& survey);
/// What the job may have read in ways that no trace shows.
Strings blind_spots(const Survey& survey);
/// What was recorded, and what share of its bytes the workload stands for.
Strings summary_of(const Evidence& job, const DataModel& data, const Pace& pace, const Saves& saves);
/// What the job did that the workload leaves out.
Strings omissions(const Evidence& job, const Pace& pace);

}  // namespace feedbench::fit

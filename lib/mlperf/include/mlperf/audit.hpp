#pragma once

// A stored summary's figures again, from the records beside it in `folder`. Each throws for a file that is
// missing or damaged.

#include "bench/kind.hpp"
#include "mlperf/dlio_files.hpp"

namespace feedbench {

/// Training and its saves, from the rank files. A `record_length` of 0 takes the one that the run measured.
Audit audit_training(const std::string& folder, const StatedWorkload& workload, const StepCounting& counting);
/// Saves and loads, from their durations.
Audit audit_checkpoints(const std::string& folder);
/// For another program's run, whose rank files do not give its figures: the means, from the epochs.
Audit audit_means(const std::string& folder);
/// For any kind: `feedbench.figures`, the goal and the hosts, against the members of the summary that say the
/// same or that they follow from.
Audit audit_figures(const std::string& folder);
/// For any kind: the [METRIC] block of the log with that name, and its other lines that repeat the summary.
Audit audit_log(const std::string& folder, const std::string& log_name);

}  // namespace feedbench

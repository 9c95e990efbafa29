#pragma once

// The bytes that a run has read and written, over the time since its first phase began. All of it is pure.

#include "bench/run.hpp"

namespace feedbench {

/// The seconds from the start of the run's first phase to the end of the last. What a job does to prepare is
/// left out.
double seconds_of(const Run& run);

/// The MiB a second over the first `seconds` of the run.
double mean_rate_of(const Run& run, double seconds);

/// The MiB a second in each second of the run. The last entry is the rate over the part of a second that is
/// left.
std::vector<double> rates_by_second_of(const Run& run);
/// The share of the run's bytes that it moved after its first `seconds`, from 0 to 1.
double share_moved_after(const Run& run, double seconds);

}  // namespace feedbench

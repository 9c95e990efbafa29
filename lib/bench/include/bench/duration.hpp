#pragma once

// How long a job goes on, where a clock decides that and not the workload's counts.

#include "config/keys.hpp"

namespace feedbench {

/// The key that --duration stands for.
constexpr const char* kDurationKey = "run.duration";
/// In seconds.
constexpr double kLongestDuration = 1e7;

/// The keys of every job that say how long it runs. `RankContext::is_time_up` keeps the time.
struct DurationSettings {
  double seconds = 0;  ///< 0 leaves the job's length to its counts.

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
};

}  // namespace feedbench

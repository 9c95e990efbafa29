#pragma once

// The ceiling is the most that the storage delivers in a workload's own pattern of reads. A job measures it
// by running flat out, that is, with no compute time. docs/ceiling.md has the method.

#include "config/keys.hpp"

namespace feedbench {

/// The key that --flat-out stands for.
constexpr const char* kFlatOutKey = "run.flat_out";

/// The keys of a flat-out run's figures: in MiB/s, in accelerators that never wait, and in seconds.
constexpr const char* kCeilingRateFigure = "ceiling_MB_per_second";
constexpr const char* kCeilingAcceleratorsFigure = "ceiling_accelerators";
constexpr const char* kIdleLatencyFigure = "idle_read_latency_seconds";

/// How the warning of a run begins whose ceiling was not reached.
constexpr const char* kUnfilledStorageWarning = "nothing shows that the storage was filled";

/// The key of every job that says whether it runs flat out. Only a kind that `runs_flat_out` accepts it.
struct FlatOutSettings {
  bool is_on = false;

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
};

/// The figures of a flat-out run.
struct Ceiling {
  double mib_per_second = 0;
  double accelerators = 0;  ///< A fraction. So many would use up the rate at an AU of 100%.
  double idle_read_seconds = 0;
  uint64_t ranks = 0;  ///< Whose readers have measured it.
  /// False if more ranks might have read more, so that the storage's own ceiling may be higher.
  bool is_reached = false;
  bool is_cached = false;  ///< In a search: a host's counters show that its cache has served the reads.

  /// "812 MiB/s, enough for 4.16 accelerators; one read on its own takes 1.2 ms".
  [[nodiscard]] std::string describe() const;
};

}  // namespace feedbench

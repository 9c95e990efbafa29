#pragma once

// Whether reads queue for something that they share, so that more in flight would only wait longer, or each
// takes its own time, so that more would bring more. Every test compares like with like, and says nothing
// where its measurements could be read both ways. docs/verdict.md explains them.

#include <cmath>
#include <optional>

#include "stats/phase.hpp"

namespace feedbench {

/// The requests in flight and the rate, over some stretches of time.
struct Level {
  double seconds = 0;
  Timeline::Slot work;
  double seconds_with_a_read = 0;

  [[nodiscard]] double in_flight() const { return seconds > 0 ? work.busy_seconds / seconds : 0; }
  [[nodiscard]] double reads_in_flight() const { return seconds > 0 ? work.reading_seconds / seconds : 0; }
  [[nodiscard]] double bytes_per_second() const { return seconds > 0 ? work.bytes / seconds : 0; }
  /// The share of the time in which a read was waiting.
  [[nodiscard]] double busy_share() const { return seconds > 0 ? seconds_with_a_read / seconds : 0; }
  /// The share of the time in calls that was in opens.
  [[nodiscard]] double open_share() const;
};

/// Over the time in which the phases read, up to `until` seconds into each. It leaves out their start, the
/// end at which readers run out of work, and any outage or pause.
Level steady_level(const Phases& phases, double until = INFINITY);

/// The time of the opens or the reads that make up most of the readers' waiting, whichever is longer.
double typical_wait_of(const Phases& phases);

struct QueueEvidence {
  bool queued = false;
  std::string sentence;
};

/// From stretches in which far fewer requests were in flight than usual, as when some readers have finished.
std::optional<QueueEvidence> evidence_of_depth(const Phases& epochs);
/// From the first read of each file, against the same read when the epoch began and storage was idle.
std::optional<QueueEvidence> evidence_of_first_reads(const Phases& epochs);
/// The same from the opens.
std::optional<QueueEvidence> evidence_of_opens(const Phases& epochs);

}  // namespace feedbench

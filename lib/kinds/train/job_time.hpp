#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.hpp"

namespace feedbench {

/// The time that the emulated job has taken, in seconds from the start of its first epoch. It stands still
/// while feedbench does what no real job would: run a hook script, clear caches, or collect an epoch's
/// results. It takes all its times as arguments.
class JobTime {
 public:
  /// The job's time at a moment that does not lie before the last change.
  [[nodiscard]] double at(Instant moment) const {
    return since_ ? seconds_ + to_seconds(moment - *since_) : seconds_;
  }

  /// Lets the time run from that moment. It must be standing still, as it does at first.
  void resume(Instant moment) { since_ = moment; }
  void pause(Instant moment) {
    seconds_ = at(moment);
    since_.reset();
  }
  /// Makes the time, which must be running, show `seconds` at that moment.
  void set(Instant moment, double seconds) {
    seconds_ = seconds;
    since_ = moment;
  }

  /// Says that a step has ended at that moment.
  void note_step_end(Instant moment) {
    if (!first_step_end_) first_step_end_ = at(moment);
    note_work_until(at(moment));
  }
  /// Says that the job was not finished before that time, as when a save became durable only then.
  void note_work_until(double seconds) { work_end_ = std::max(work_end_, seconds); }
  [[nodiscard]] double work_end() const { return work_end_; }
  /// The wall time of goodput so far: from the end of the first step until the end of all work that was
  /// noted.
  [[nodiscard]] double seconds_after_first_step() const {
    return work_end_ - first_step_end_.value_or(work_end_);
  }

 private:
  double seconds_ = 0;
  std::optional<Instant> since_;  ///< When it showed `seconds_`. Nothing while it stands still.
  std::optional<double> first_step_end_;
  double work_end_ = 0;
};

}  // namespace feedbench

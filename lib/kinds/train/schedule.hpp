#pragma once

#include <optional>

#include "config/keys.hpp"

namespace feedbench {

/// When training saves a checkpoint, if it saves any: at the end of some epochs, every few steps, or by time.
struct SaveSchedule {
  uint64_t after_epoch = 0;     ///< The first epoch that ends with a save, counted from 1.
  uint64_t epochs_between = 0;  ///< From one save to the next.
  uint64_t steps_between = 0;   ///< Above 0, saves go by steps, and the two members above have no effect.
  bool counts_across_epochs = false;  ///< Those steps count from the start of the run, and not of each epoch.
  /// Above 0, it also saves once it has trained for so long since the last save, and no longer by epoch.
  double interval_seconds = 0;

  /// The workload keys that fill these members. They refer to this object.
  Keys keys();

  /// Whether there are saves by step or by epoch, with or without those by time.
  [[nodiscard]] bool goes_by_count() const { return interval_seconds == 0 || steps_between > 0; }

  /// The number of steps after which `epoch` makes its next save, once `steps_done` of them have run. It is
  /// above `steps_done`. Nothing if the epoch has no further save. Saves by time are not among them.
  [[nodiscard]] std::optional<uint64_t> next_save(uint64_t steps_per_epoch, uint64_t epoch,
                                                  uint64_t steps_done) const;
  /// A number of epochs within which so many saves are made, if any ever is. Saves by time are not among
  /// them.
  [[nodiscard]] double epochs_for(uint64_t saves, uint64_t steps_per_epoch) const;
};

}  // namespace feedbench

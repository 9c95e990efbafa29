#pragma once

#include <optional>

#include "config/keys.hpp"

namespace feedbench {

/// When training saves a checkpoint, if it saves any.
struct SaveSchedule {
  uint64_t after_epoch = 0;
  uint64_t epochs_between = 0;
  uint64_t steps_between = 0;  ///< 0 saves by epoch instead.

  Keys keys();
  /// The first step after `step` of an epoch that a save follows, or nothing.
  [[nodiscard]] std::optional<uint64_t> next_save(uint64_t steps_per_epoch, uint64_t epoch,
                                                  uint64_t step) const;
};

}  // namespace feedbench

#include "schedule.hpp"

#include "config/value_types.hpp"

namespace feedbench {

// clang-format off
Keys SaveSchedule::keys() {
  return {
    {"checkpoint.checkpoint_after_epoch", "1", "The first epoch to save after", whole(after_epoch, 1, 1e6)},
    {"checkpoint.epochs_between_checkpoints", "1", "Epochs from one save to the next", whole(epochs_between, 1, 1e6)},
    {"checkpoint.steps_between_checkpoints", "-1", "Save every so many steps instead; -1 is off", whole(steps_between, -1, 1e12)},
  };
}
// clang-format on

std::optional<uint64_t> SaveSchedule::next_save(uint64_t steps_per_epoch, uint64_t epoch,
                                                uint64_t step) const {
  const bool by_step = steps_between > 0;
  if (!by_step && (epoch < after_epoch || (epoch - after_epoch) % epochs_between != 0)) return std::nullopt;
  const uint64_t every = by_step ? steps_between : steps_per_epoch;
  const uint64_t next = ((step / every) + 1) * every;
  return next <= steps_per_epoch ? std::optional(next) : std::nullopt;
}

}  // namespace feedbench

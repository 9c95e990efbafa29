#include "schedule.hpp"

#include <cmath>

#include "config/value_types.hpp"

namespace feedbench {

// clang-format off
Keys SaveSchedule::keys() {
  return {
    {"checkpoint.checkpoint_after_epoch", "1", "The first epoch that ends with a checkpoint save", whole(after_epoch, 1, 1e6)},
    {"checkpoint.epochs_between_checkpoints", "1", "Epochs from one save to the next", whole(epochs_between, 1, 1e6)},
    {"checkpoint.steps_between_checkpoints", "-1", "Steps from one save to the next, in place of saving by epoch; -1 is off", whole(steps_between, -1, 1e12)},
    {"checkpoint.steps_across_epochs", "false", "Count those steps from the start of the run, and not from that of each epoch", flag(counts_across_epochs)},
    {"checkpoint.interval", "0", "Seconds of training from one save to the next, or 30m or 2h, across epochs; 0 is off", number(interval_seconds, 0, 1e7, Unit::kLongTime)},
  };
}
// clang-format on

std::optional<uint64_t> SaveSchedule::next_save(uint64_t steps_per_epoch, uint64_t epoch,
                                                uint64_t steps_done) const {
  const bool by_step = steps_between > 0;
  if (!by_step) {
    const bool epoch_saves = epoch >= after_epoch && (epoch - after_epoch) % epochs_between == 0;
    if (!epoch_saves || interval_seconds > 0) return std::nullopt;
  }
  const uint64_t interval = by_step ? steps_between : steps_per_epoch;
  const uint64_t earlier_steps = by_step && counts_across_epochs ? (epoch - 1) * steps_per_epoch : 0;
  const uint64_t next_multiple = steps_done + interval - ((earlier_steps + steps_done) % interval);
  if (next_multiple > steps_per_epoch) return std::nullopt;
  return next_multiple;
}

double SaveSchedule::epochs_for(uint64_t saves, uint64_t steps_per_epoch) const {
  const auto count = static_cast<double>(saves);
  if (steps_between == 0)
    return static_cast<double>(after_epoch) + ((count - 1) * static_cast<double>(epochs_between));
  if (!counts_across_epochs) return count;
  return std::ceil(count * static_cast<double>(steps_between) / static_cast<double>(steps_per_epoch));
}

}  // namespace feedbench

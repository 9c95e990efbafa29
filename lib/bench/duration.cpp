#include "bench/duration.hpp"

#include "config/value_types.hpp"

namespace feedbench {

Keys DurationSettings::keys() {
  return {{kDurationKey, "0",
           "Seconds to go on for, or 30m or 2h, in place of the counts of epochs or checkpoints; 0 is off",
           number(seconds, 0, kLongestDuration, Unit::kLongTime)}};
}

}  // namespace feedbench

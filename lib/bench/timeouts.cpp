#include "bench/timeouts.hpp"

#include <fmt/format.h>

#include "config/value_types.hpp"
#include "os/command_watch.hpp"

namespace feedbench {

Keys Timeouts::keys() {
  constexpr double kMostSeconds = 1e6;
  return {{"timeouts.stall", fmt::format("{}", kUsualStallTimeout),
           "Seconds without progress that end a job, as --stall-timeout; 0 is never",
           number(stall, 0, kMostSeconds, Unit::kSeconds)},
          {"timeouts.start", "-1", "Seconds for the ranks to meet, as --start-timeout; -1 is 30 + ranks / 4",
           number(start, -1, kMostSeconds, Unit::kSeconds)}};
}

}  // namespace feedbench

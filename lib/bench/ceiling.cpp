#include "bench/ceiling.hpp"

#include <fmt/format.h>

#include "config/value_types.hpp"

namespace feedbench {

Keys FlatOutSettings::keys() {
  return {{kFlatOutKey, "false", "Read with no compute time, to measure the storage's ceiling", flag(is_on)}};
}

std::string Ceiling::describe() const {
  return fmt::format("{:.1f} MiB/s, enough for {:.2f} accelerators; one read on its own takes {:.3f} ms",
                     mib_per_second, accelerators, 1000 * idle_read_seconds);
}

}  // namespace feedbench

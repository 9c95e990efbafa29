#pragma once

#include <optional>

#include "base/text.hpp"
#include "config/workload.hpp"

namespace feedbench {

std::string checkpoint_name(uint64_t epoch, uint64_t step);
/// In training: the first step after `step` of an epoch that a save follows, or nothing.
std::optional<uint64_t> next_save(const Workload& workload, uint64_t steps_per_epoch, uint64_t epoch,
                                  uint64_t step);
/// The names of all that a run saves, in order.
Strings planned_saves(const Workload& workload, uint64_t steps_per_epoch);

}  // namespace feedbench

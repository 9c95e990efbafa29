#pragma once

#include "job/execute.hpp"

namespace feedbench {

/// Before any save: the folder can be written, nothing would be lost, and there is room.
void check_saves(const Workload& workload, Checkpoints& checkpoints, const Strings& names, const Rank& rank);

/// A run of checkpoints alone: the saves, the site's command, then the loads.
void save_and_load(const Job& job, const Workload& workload, Checkpoints& checkpoints, const Mount& mount,
                   const Rank& rank);

}  // namespace feedbench

#pragma once

// What a run has done in its checkpoint folder. All of it is pure.

#include "bench/run.hpp"

namespace feedbench {

struct SaveTally {
  Strings kept;                  ///< The names of the checkpoints that the run has saved and not deleted.
  double replacing_seconds = 0;  ///< The time that it took to delete those of earlier runs.
  std::optional<std::string> first_earlier_load;  ///< The first such checkpoint that it has loaded.
};

/// The tally of a run of any kind. It is empty for one without checkpoints.
SaveTally tally_saves(const Run& run);

}  // namespace feedbench

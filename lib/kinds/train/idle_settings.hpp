#pragma once

#include "training.hpp"

namespace feedbench {

/// A warning for each setting that asks for saves, pauses or evaluations which this job will not make.
Strings warnings_of_idle_settings(const Job& job, const Training& training, uint64_t ranks);

}  // namespace feedbench

#pragma once

#include "bench/suite_guide.hpp"

namespace feedbench {

/// What limited one rate of a flat-out run. It is the clients if one had no CPU time or no room on its link
/// to spare. Otherwise it is what the run's own verdict says or, for a kind that gives none, the storage.
Verdict limit_of_flat_out_run(const Summary& summary, const Rate& rate);

}  // namespace feedbench

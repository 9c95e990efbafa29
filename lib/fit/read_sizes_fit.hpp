#pragma once

#include "observation.hpp"
#include "storage/read_sizes.hpp"

namespace feedbench::fit {

/// The sizes that give the reads of these runs, of files like that of `example`. Where the reads follow the
/// file system's block size, so do the sizes. There must be a run.
ReadSizes fit_read_sizes(const std::vector<Run>& runs, const Visit& example);

/// As `fit_read_sizes`, but unset where each run is one read, as a call without sizes makes it.
ReadSizes sizes_of_call(const std::vector<Run>& runs, const Visit& example);

}  // namespace feedbench::fit

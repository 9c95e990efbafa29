#pragma once

// A small dataset is not like the average of its distribution. By chance one worker gets more bytes than the
// others, and holds up all; in an epoch of 70 steps that moves accelerator utilization by several points. A
// twin's sizes are drawn from a seed that includes the decimals of its record length. So the fit tries those,
// and takes the ones whose chance is most like the job's.

#include "dataset/spec.hpp"
#include "observation.hpp"

namespace feedbench::fit {

/// Returns the record length of `twin`, a whole number, with the best decimals. Its samples have lognormal
/// sizes, and `framing` bytes each besides. `batches` are the job's if its workers take the files in the
/// order of their names, and otherwise empty; then only the sum of the sizes counts. A large twin keeps its
/// record length.
double choose_draws(DatasetSpec twin, double framing, const std::vector<Batch>& batches);

}  // namespace feedbench::fit

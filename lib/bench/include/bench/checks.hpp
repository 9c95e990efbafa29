#pragma once

// Checks that a job fits its hosts, which several kinds share.

#include "bench/benchmark.hpp"
#include "bench/context.hpp"

namespace feedbench {

/// Collective. Raises this process's limits as far as it may, and throws on all ranks unless each host then
/// allows the threads, open files and memory that its ranks will need. Warns of a rank with too few CPUs.
void check_limits(const RankContext& context, const Needs& needs);

/// Collective. Warns if any rank cannot keep as many reads in flight as `reader.io_depth` asks for.
void warn_of_queue_depth(const RankContext& context);

}  // namespace feedbench

#pragma once

// Checks and untimed steps that several kinds share.

#include "bench/benchmark.hpp"
#include "bench/context.hpp"

namespace feedbench {

/// Collective. Whether each host allows the threads, open files and memory that its ranks will need. Warns of
/// CPU binding.
void check_limits(const RankContext& context, const Needs& needs);

/// Throws when `what` would not fit in the folder that `key` names. Storage that is not mounted has no known
/// limit.
void check_space(const RankContext& context, const std::string& key, double bytes, uint64_t files,
                 std::string_view what);

/// Collective. Runs the job's hook once on each host, if it has one, with these variables added to its
/// environment. Its failure fails the job, and its time is never a stall.
void run_hook(const RankContext& context, const std::map<std::string, std::string>& variables = {});

}  // namespace feedbench

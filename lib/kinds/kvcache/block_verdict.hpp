#pragma once

#include "bench/summary.hpp"
#include "block_phase.hpp"

namespace feedbench::kvcache {

/// What has held a cache of blocks back, by the rules in docs/kvcache.md. The run must have its replay.
/// `concurrency` is the job's number of loads in flight. It is pure.
Verdict judge_replay(const Run& run, const BlockSettings& settings, uint64_t concurrency);

}  // namespace feedbench::kvcache

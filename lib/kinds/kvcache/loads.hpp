#pragma once

// The benchmarks of the kind's two loads. Each may keep a reference to the job, and throws a usage error for
// settings that cannot be right.

#include "bench/kind.hpp"

namespace feedbench::kvcache {

/// MLPerf's load: its options, with their trials.
std::unique_ptr<Benchmark> make_mlperf_load(const Job& job);
/// The cache of blocks that serving stacks have.
std::unique_ptr<Benchmark> make_block_load(const Job& job);
/// Guides find-max to the highest rate of requests that a cache of blocks answers in time.
std::unique_ptr<SearchGuide> make_rate_guide(const Job& job);

}  // namespace feedbench::kvcache

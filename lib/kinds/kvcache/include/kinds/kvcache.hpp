#pragma once

// The KV cache of an inference server. The kind has two loads, and docs/kvcache.md describes both:
//
//   MLPerf's   users.hpp -> trial.hpp -> tiers.hpp            mlperf_load.cpp, mlperf_results.hpp
//   blocks     prompts.hpp -> replay.hpp -> block_index.hpp   block_load.cpp, block_summary.hpp
//
// Both work within a `Window`, on the `CacheFiles` of a `RankFolder`.

#include "bench/kind.hpp"

namespace feedbench {

/// The table entry for the kind `kvcache`.
Kind kvcache_kind();

constexpr const char* kKvCacheKind = "kvcache";

/// Whether the settings have a key that only the cache of blocks knows.
bool sets_block_cache_key(const Settings& settings);

}  // namespace feedbench

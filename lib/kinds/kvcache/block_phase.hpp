#pragma once

// The phases of a cache of blocks, in which the ranks' results travel, and what can be read off them. All of
// it is pure.

#include "bench/summary.hpp"
#include "replay.hpp"

namespace feedbench::kvcache {

constexpr const char* kReplayPhase = "replay";
/// After a run that has missed its target: blocks are loaded flat out with the job's loads in flight, and in
/// a second such phase with twice as many.
constexpr const char* kProbePhase = "probe";

// Counters of the replay that are figures too.
constexpr const char* kAnswered = "requests";
constexpr const char* kUnanswered = "requests_unanswered";
constexpr const char* kPromptTokens = "prompt_tokens";
constexpr const char* kPrefixTokens = "prefix_tokens_loaded";
constexpr const char* kBlocksHit = "blocks_hit";
constexpr const char* kBlocksLoaded = "blocks_loaded";
constexpr const char* kBlocksWritten = "blocks_written";
constexpr const char* kBlocksEvicted = "blocks_evicted";
constexpr const char* kPrefixSeconds = "prefix_load_seconds";
constexpr const char* kRequestRate = "requests_per_second";
// Its other counters.
constexpr const char* kUnstored = "requests_with_unstored_blocks";
constexpr const char* kOverrunRanks = "overrun_ranks";
constexpr const char* kAwaitingStoresSeconds = "seconds_awaiting_stores";
constexpr const char* kQueuedSeconds = "seconds_queued";
constexpr const char* kLoadingSeconds = "seconds_loading";
// Its latencies, which become figures such as ttft_latency_p99_seconds.
constexpr const char* kFirstToken = "ttft";
constexpr const char* kWithoutCache = "ttft_without_cache";
constexpr const char* kPrefill = "prefill";
constexpr const char* kStoreLag = "block_store";
constexpr const char* kPrefixLoad = "prefix_load";
constexpr const char* kPrefixRecompute = "prefix_recompute";

/// Adds a rank's result to its part of the phase.
void record_replay(const ReplayResult& result, Measurement& measurement);
/// Sets the blocks that were loaded and stored beside the bytes that the meters have counted.
std::vector<LedgerEntry> ledger_of_replay(const Phase& replay, const BlockLayout& layout);

/// The key of a figure such as ttft_latency_p99_seconds.
std::string latency_figure(const char* latency, const char* percentile);
/// The target on the time to first token. Nothing for a job without one, or whose requests do not wait.
std::optional<Goal> goal_of(const BlockSettings& settings);

/// How storage has coped with a replay whose requests came at their times.
struct Standing {
  bool misses_target = false;  ///< False without a target.
  /// The requests that wait are piling up, so a longer run would have a higher time to first token.
  bool loads_fell_behind = false;
  /// The new blocks are, and a real stack would have to drop them or to wait.
  bool stores_fell_behind = false;
  /// The time to compute the prefixes that were loaded, over the time that requests have waited for theirs.
  /// Nothing if none has waited.
  std::optional<double> speedup;

  static Standing of(const Phase& replay, const BlockSettings& settings);
  [[nodiscard]] bool has_kept_up() const { return !loads_fell_behind && !stores_fell_behind; }
  [[nodiscard]] bool passes() const { return !misses_target && has_kept_up(); }
};

}  // namespace feedbench::kvcache

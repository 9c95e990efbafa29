#include "block_phase.hpp"

#include <fmt/format.h>

#include <cmath>

#include "shared_results.hpp"

namespace feedbench::kvcache {

void record_replay(const ReplayResult& result, Measurement& measurement) {
  measurement.counters.insert({{kAnswered, result.answered},
                               {kUnanswered, result.unanswered},
                               {kRequestRate, static_cast<double>(result.answered) / result.seconds},
                               {kUnstored, result.unstored},
                               {kOverrunRanks, result.was_overrun ? 1 : 0},
                               {kPromptTokens, result.tokens},
                               {kPrefixTokens, result.prefix_tokens},
                               {kBlocksHit, result.blocks_hit},
                               {kBlocksLoaded, result.blocks_loaded},
                               {kBlocksWritten, result.blocks_written},
                               {kBlocksEvicted, result.blocks_evicted},
                               {kPrefixSeconds, result.prefix_seconds},
                               {kAwaitingStoresSeconds, result.seconds_awaiting_stores},
                               {kQueuedSeconds, result.seconds_queued},
                               {kLoadingSeconds, result.seconds_loading}});
  measurement.latencies = {{kFirstToken, result.first_token}, {kWithoutCache, result.without_cache},
                           {kPrefill, result.prefill},        {kStoreLag, result.store_lag},
                           {kPrefixLoad, result.prefix_load}, {kPrefixRecompute, result.prefix_recompute}};
}

std::vector<LedgerEntry> ledger_of_replay(const Phase& replay, const BlockLayout& layout) {
  const auto block_bytes = static_cast<double>(layout.block_bytes());
  return ledger_of_cache(replay, replay.counter(kBlocksLoaded) * block_bytes,
                         replay.counter(kBlocksWritten) * block_bytes);
}

std::optional<Goal> goal_of(const BlockSettings& settings) {
  if (settings.target_seconds == 0 || settings.speedup == 0) return std::nullopt;
  return Goal{.figure = latency_figure(kFirstToken, "p99"),
              .label = "p99 time to first token",
              .unit = "s",
              .threshold = settings.target_seconds,
              .direction = Goal::Direction::kAtMost,
              .load = {.noun = "request per second", .key = kRequestRateKey}};
}

std::string latency_figure(const char* latency, const char* percentile) {
  return fmt::format("{}_latency_{}_seconds", latency, percentile);
}

Standing Standing::of(const Phase& replay, const BlockSettings& settings) {
  constexpr double kMostShareBehind = 0.05;
  const auto p99_of = [&](const char* latency) { return Latency::of(replay.latencies.at(latency)).p99; };
  const double arrived = replay.counter(kAnswered) + replay.counter(kUnanswered);
  // Some are under way at any moment, and by chance a count is off by about its square root.
  const double most_behind = std::max(kMostShareBehind * arrived, std::sqrt(arrived));
  const bool has_goal = goal_of(settings).has_value();

  Standing standing{.misses_target = has_goal && p99_of(kFirstToken) > settings.target_seconds};
  standing.loads_fell_behind = replay.counter(kUnanswered) > most_behind || replay.counter(kAnswered) == 0;
  // A trace that runs to its end leaves nothing unstored, however late the stores were.
  const bool were_stores_late =
      has_goal && p99_of(kStoreLag) > std::max(kMostShareBehind * replay.seconds, settings.target_seconds);
  standing.stores_fell_behind = replay.counter(kUnstored) > most_behind || were_stores_late;
  if (replay.counter(kOverrunRanks) > 0 && !standing.stores_fell_behind) standing.loads_fell_behind = true;
  if (replay.counter(kPrefixSeconds) > 0)
    standing.speedup =
        replay.counter(kPrefixTokens) / settings.prefill_speed / replay.counter(kPrefixSeconds);
  return standing;
}

}  // namespace feedbench::kvcache

#include "block_verdict.hpp"

#include <fmt/format.h>

#include "bench/verdicts.hpp"
#include "shared_results.hpp"

namespace feedbench::kvcache {
namespace {

/// Where the time of the mean block has gone.
std::string load_evidence(const Phase& replay) {
  const double loaded = replay.counter(kBlocksLoaded);
  if (loaded == 0) return "No block was loaded.";
  const auto mean = [&](const char* counter) { return format_duration(replay.counter(counter) / loaded); };
  return fmt::format(
      "A block took a mean of {} to load, after {} in the queue and {} of waiting for its own store.",
      mean(kLoadingSeconds), mean(kQueuedSeconds), mean(kAwaitingStoresSeconds));
}

double mib_per_second_of(const Phase& probe) {
  return static_cast<double>(probe.io[Operation::kRead].bytes) / kMiB / probe.seconds;
}

/// For a replay whose loads were too slow.
Verdict judge_loads(const Phase& replay, const Phases& probes, uint64_t concurrency) {
  constexpr double kClearGain = 1.25;
  if (probes.size() < 2 || mib_per_second_of(*probes[0]) == 0) {
    return {.bottleneck = "storage",
            .cause = "unsettled",
            .finding = "storage: the prefixes took too long to load.",
            .evidence = load_evidence(replay),
            .advice =
                "A run by itself that misses a kvcache.ttft_target also probes whether more loads in flight "
                "would help."};
  }
  const double own_rate = mib_per_second_of(*probes[0]);
  const double doubled_rate = mib_per_second_of(*probes[1]);
  const std::string evidence =
      fmt::format("{} Flat out, {} in flight gave {:.0f} MiB/s, and twice as many {:.0f}.",
                  load_evidence(replay), counted(concurrency, "load"), own_rate, doubled_rate);
  if (doubled_rate < kClearGain * own_rate) {
    return {.bottleneck = "storage",
            .cause = "bandwidth",
            .more_in_flight_helps = false,
            .finding = "storage: its bandwidth is too low for these prefixes.",
            .evidence = evidence};
  }
  if (replay.counter(kQueuedSeconds) <= replay.counter(kLoadingSeconds))
    return {.bottleneck = "storage",
            .cause = "read_latency",
            .finding = "storage: a single block takes too long to load.",
            .evidence = evidence};
  return {.bottleneck = "concurrency",
          .more_in_flight_helps = true,
          .finding = "too few loads in flight for the storage's latency.",
          .evidence = evidence,
          .advice = fmt::format("Raise kvcache.concurrency to {}.", 2 * concurrency)};
}

/// A report shows this, and not the closing lines.
std::string passing_evidence(const Standing& standing, const BlockSettings& settings) {
  Strings sentences;
  if (settings.target_seconds > 0)
    sentences.push_back(fmt::format("The target for the p99 was {:g} s.", settings.target_seconds));
  if (standing.speedup) {
    sentences.push_back(fmt::format("Loading {} recomputing, at {:.2f} times its speed.",
                                    *standing.speedup >= 1 ? "beat" : "did not beat", *standing.speedup));
  }
  return join(sentences, " ");
}

Verdict verdict_of_writes(const Phase& replay) {
  const double p99 = Latency::of(replay.latencies.at(kStoreLag)).p99;
  return {.bottleneck = "storage",
          .cause = "writes",
          .finding = "storage: the new blocks were not stored as fast as they came.",
          .evidence = fmt::format("Storing a block took a p99 of {}, with its wait. {}", format_duration(p99),
                                  load_evidence(replay)),
          .advice = "If the storage has more to give, a higher kvcache.concurrency will show that."};
}

}  // namespace

Verdict judge_replay(const Run& run, const BlockSettings& settings, uint64_t concurrency) {
  const Phase& replay = *run.named(kReplayPhase).front();
  const std::optional<Verdict> busy_host = verdict_of_busy_host(run, {&replay});
  if (settings.speedup == 0) {
    return busy_host.value_or(Verdict{
        .bottleneck = "throughput_test",
        .finding =
            "storage, or the calls in flight: with no waiting, the requests came as fast as those let them.",
        .evidence = load_evidence(replay)});
  }
  const Standing standing = Standing::of(replay, settings);
  const bool has_goal = goal_of(settings).has_value();
  if (standing.passes()) {
    if (has_goal)
      return {.bottleneck = "none",
              .finding = "none: the first tokens came in time.",
              .evidence = passing_evidence(standing, settings)};
    if (!standing.speedup) return {.finding = "unclear: no request had a stored prefix."};
    if (*standing.speedup >= 1)
      return {.bottleneck = "none",
              .finding = "none: the prefixes came sooner than they could be computed.",
              .evidence = passing_evidence(standing, settings)};
  }
  const double prefill_p99 = Latency::of(replay.latencies.at(kPrefill)).p99;
  if (has_goal && prefill_p99 > settings.target_seconds) {
    return {.bottleneck = "prefill",
            .finding = "prefill: no storage could meet the target.",
            .evidence = fmt::format("Computing the tokens that were not in the cache took a p99 of {} alone.",
                                    format_duration(prefill_p99)),
            .advice = "Raise kvcache.ttft_target, kvcache.prefill_speed or kvcache.capacity_blocks."};
  }
  if (busy_host) return *busy_host;
  const bool stores_kept_loads_waiting = replay.counter(kAwaitingStoresSeconds) >
                                         replay.counter(kQueuedSeconds) + replay.counter(kLoadingSeconds);
  const bool are_loads_at_fault = standing.misses_target || standing.loads_fell_behind;
  const bool are_stores_at_fault =
      standing.stores_fell_behind && (!are_loads_at_fault || replay.counter(kBlocksLoaded) == 0);
  if (stores_kept_loads_waiting || are_stores_at_fault) return verdict_of_writes(replay);
  return judge_loads(replay, run.named(kProbePhase), concurrency);
}

}  // namespace feedbench::kvcache

#include "block_summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/files.hpp"
#include "base/json.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"
#include "shared_results.hpp"

namespace feedbench::kvcache {
namespace {

// Counters of the phase that are figures too.
constexpr const char* kAnswered = "requests";
constexpr const char* kUnanswered = "requests_unanswered";
constexpr const char* kPromptTokens = "prompt_tokens";
constexpr const char* kPrefixTokens = "prefix_tokens_loaded";
constexpr const char* kBlocksHit = "blocks_hit";
constexpr const char* kBlocksLoaded = "blocks_loaded";
constexpr const char* kBlocksWritten = "blocks_written";
constexpr const char* kBlocksEvicted = "blocks_evicted";
constexpr const char* kPrefixSeconds = "prefix_load_seconds";
// Its other counters.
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

constexpr const char* kSpeedupFigure = "speedup_over_recompute";
constexpr const char* kRequestRateFigure = "requests_per_second";
constexpr const char* kHitRateFigure = "prefix_hit_percentage";

std::string latency_figure(const char* latency, const char* percentile) {
  return fmt::format("{}_latency_{}_seconds", latency, percentile);
}

/// Makes the summary of a run that has its replay.
class ReplaySummarizer {
 public:
  ReplaySummarizer(const Run& run, const BlockSettings& settings, const BlockLayout& layout, Summary& summary)
      : run_(run),
        replay_(*run.named(kReplayPhase).front()),
        settings_(settings),
        layout_(layout),
        summary_(summary) {}

  void summarize() {
    add_counts();
    if (is_paced()) add_first_token_figures();
    summary_.rate_figure = is_paced() && speedup() ? kSpeedupFigure : kRequestRateFigure;
    summary_.goal_earned = !have_stores_fallen_behind();
    summary_.verdict = judge();
    summary_.closing_lines =
        count_lines() + (is_paced() ? first_token_lines() : "") + verdict_lines(summary_.verdict);
    warn_of_caches(summary_, "more blocks than the clients' memory holds");
  }

 private:
  [[nodiscard]] bool is_paced() const { return settings_.speedup > 0; }
  [[nodiscard]] double count(const char* counter) const { return replay_.counter(counter); }
  [[nodiscard]] const Latency& latency(const char* name) const { return summary_.latencies.at(name); }
  [[nodiscard]] double hit_percentage() const {
    return 100 * count(kPrefixTokens) / std::max(count(kPromptTokens), 1.0);
  }

  /// The time to compute the prefixes that were loaded, over the time that their requests waited for them.
  [[nodiscard]] std::optional<double> speedup() const {
    if (count(kPrefixSeconds) <= 0) return std::nullopt;
    return count(kPrefixTokens) / settings_.prefill_speed / count(kPrefixSeconds);
  }

  /// Stores that take this long are piling up, and a real stack would have to drop them or to wait. Those
  /// that are done within the target keep no request waiting too long.
  [[nodiscard]] bool have_stores_fallen_behind() const {
    constexpr double kMostShareOfRun = 0.05;
    return goal_of(settings_) &&
           latency(kStoreLag).p99 > std::max(kMostShareOfRun * replay_.seconds, settings_.target_seconds);
  }

  void add_counts() {
    const auto add = [&](const char* counter, const char* unit, const char* label = "") {
      summary_.figures.push_back(
          {.key = counter, .unit = unit, .value = count(counter), .label = label, .decimals = 0});
    };
    summary_.figures.push_back({.key = kRequestRateFigure,
                                .unit = "requests/s",
                                .value = count(kAnswered) / replay_.seconds,
                                .label = "Requests/s",
                                .decimals = 2});
    summary_.figures.push_back(
        {.key = kHitRateFigure, .unit = "%", .value = hit_percentage(), .label = "Tokens loaded, %"});
    add(kAnswered, "requests");
    add(kUnanswered, "requests");
    add(kPromptTokens, "tokens");
    add(kPrefixTokens, "tokens");
    add(kBlocksHit, "blocks");
    add(kBlocksLoaded, "blocks");
    add(kBlocksWritten, "blocks");
    add(kBlocksEvicted, "blocks");
    add(kPrefixSeconds, "s");
  }

  void add_first_token_figures() {
    const auto set = [&](const char* name, const char* percentile, double seconds, const char* label) {
      set_figure(summary_.figures, {.key = latency_figure(name, percentile),
                                    .unit = "s",
                                    .value = seconds,
                                    .origin = Figure::Origin::kDerived,
                                    .label = label,
                                    .decimals = 3});
    };
    set(kFirstToken, "p50", latency(kFirstToken).p50, "Median first token, s");
    set(kFirstToken, "p99", latency(kFirstToken).p99, "p99 first token, s");
    set(kWithoutCache, "p99", latency(kWithoutCache).p99, "p99 without the cache, s");
    if (const std::optional<double> factor = speedup()) {
      summary_.figures.push_back({.key = kSpeedupFigure,
                                  .unit = "times",
                                  .value = *factor,
                                  .origin = Figure::Origin::kDerived,
                                  .label = "Speed over recomputing",
                                  .decimals = 2});
    }
  }

  [[nodiscard]] std::string count_lines() const {
    const std::string waiting = count(kUnanswered) > 0
                                    ? fmt::format(", and {:.0f} still waiting at the end", count(kUnanswered))
                                    : "";
    return fmt::format(
        "Requests: {:.0f} answered, {:.2f} a second{}\nBlocks: {:.0f} hit, {:.0f} written, {:.0f} evicted; "
        "{:.1f}% of the prompts' tokens came from storage\n",
        count(kAnswered), count(kAnswered) / replay_.seconds, waiting, count(kBlocksHit),
        count(kBlocksWritten), count(kBlocksEvicted), hit_percentage());
  }

  [[nodiscard]] std::string percentiles(const char* name) const {
    return fmt::format("median {}, p99 {}", format_duration(latency(name).p50),
                       format_duration(latency(name).p99));
  }

  [[nodiscard]] std::string first_token_lines() const {
    std::string lines =
        fmt::format("Time to first token: {}\n  Without the cache, at {:g} tokens/s of prefill: {}\n",
                    percentiles(kFirstToken), settings_.prefill_speed, percentiles(kWithoutCache));
    if (const std::optional<double> factor = speedup()) {
      lines += fmt::format("Loading a prefix: {}\n  Computing it again: {}\n", percentiles(kPrefixLoad),
                           percentiles(kPrefixRecompute));
      lines += *factor >= 1
                   ? fmt::format("This storage beats recomputing: it is {:.2f} times as fast\n", *factor)
                   : fmt::format("This storage does not beat recomputing, which is {:.2f} times as fast\n",
                                 1 / *factor);
    }
    const std::optional<Goal> goal = goal_of(settings_);
    if (!goal) return lines;
    const bool is_met = !misses_goal(replay_, settings_) && !have_stores_fallen_behind();
    return lines +
           fmt::format("The {} {}\n", goal->label,
                       goal->standing(is_met, summary_.figures, "the target of " + goal->show_threshold()));
  }

  /// Where the time of the mean block has gone.
  [[nodiscard]] std::string load_evidence() const {
    const auto mean = [&](const char* counter) {
      return format_duration(count(counter) / std::max(count(kBlocksLoaded), 1.0));
    };
    return fmt::format(
        "A block took a mean of {} to load, after {} in the queue and {} of waiting for its own store.",
        mean(kLoadingSeconds), mean(kQueuedSeconds), mean(kAwaitingStoresSeconds));
  }

  [[nodiscard]] Verdict judge() const {
    const bool has_goal = goal_of(settings_).has_value();
    if (!is_paced()) {
      return verdict_of_busy_host(summary_).value_or(
          Verdict{.bottleneck = "throughput_test",
                  .finding = "storage, or the calls in flight: with no waiting, the requests came as fast as "
                             "those let them.",
                  .evidence = load_evidence()});
    }
    if (has_goal && !misses_goal(replay_, settings_) && !have_stores_fallen_behind())
      return {.bottleneck = "none", .finding = "none: the first tokens came in time."};
    if (!has_goal && count(kBlocksLoaded) == 0) return {.finding = "unclear: no block was loaded."};
    if (!has_goal && speedup() >= 1)
      return {.bottleneck = "none", .finding = "none: the prefixes came sooner than they could be computed."};
    if (has_goal && latency(kPrefill).p99 > settings_.target_seconds) {
      return {
          .bottleneck = "prefill",
          .finding = "prefill: no storage could meet the target.",
          .evidence = fmt::format("Computing the tokens that were not in the cache took a p99 of {} alone.",
                                  format_duration(latency(kPrefill).p99)),
          .advice = "Raise kvcache.ttft_target, kvcache.prefill_speed or kvcache.capacity_blocks."};
    }
    if (const std::optional<Verdict> busy = verdict_of_busy_host(summary_)) return *busy;
    const bool stores_kept_loads_waiting =
        count(kAwaitingStoresSeconds) > count(kQueuedSeconds) + count(kLoadingSeconds);
    if (stores_kept_loads_waiting || (has_goal && !misses_goal(replay_, settings_))) {
      return {.bottleneck = "storage",
              .cause = "writes",
              .finding = "storage: the new blocks were not stored as fast as they came.",
              .evidence = fmt::format("Storing a block took a p99 of {}, with its wait. {}",
                                      format_duration(latency(kStoreLag).p99), load_evidence()),
              .advice = "If the storage has more to give, a higher kvcache.concurrency will show that."};
    }
    return judge_loads();
  }

  [[nodiscard]] Verdict judge_loads() const {
    constexpr double kClearGain = 1.25;
    const Phases probes = run_.named(kProbePhase);
    if (probes.size() < 2 || probes[0]->io[Operation::kRead].bytes == 0) {
      return {.bottleneck = "storage",
              .cause = "unsettled",
              .finding = "storage: the prefixes took too long to load.",
              .evidence = load_evidence(),
              .advice =
                  "Set kvcache.ttft_target to have a miss probed, which shows whether more loads in flight "
                  "would help."};
    }
    const auto rate_of = [](const Phase* probe) {
      return static_cast<double>(probe->io[Operation::kRead].bytes) / kMiB / probe->seconds;
    };
    const std::string evidence =
        fmt::format("{} Flat out, {} in flight gave {:.0f} MiB/s, and twice as many {:.0f}.", load_evidence(),
                    counted(layout_.concurrency(), "load"), rate_of(probes[0]), rate_of(probes[1]));
    if (rate_of(probes[1]) < kClearGain * rate_of(probes[0])) {
      return {.bottleneck = "storage",
              .cause = "bandwidth",
              .more_in_flight_helps = false,
              .finding = "storage: its bandwidth is too low for these prefixes.",
              .evidence = evidence};
    }
    if (count(kQueuedSeconds) < count(kLoadingSeconds))
      return {.bottleneck = "storage",
              .cause = "read_latency",
              .finding = "storage: a single block takes too long to load.",
              .evidence = evidence};
    return {.bottleneck = "concurrency",
            .more_in_flight_helps = true,
            .finding = "too few loads in flight for the storage's latency.",
            .evidence = evidence,
            .advice = fmt::format("Raise kvcache.concurrency to {}.", 2 * layout_.concurrency())};
  }

  const Run& run_;
  const Phase& replay_;
  const BlockSettings& settings_;
  const BlockLayout& layout_;
  Summary& summary_;
};

}  // namespace

void record_replay(const ReplayResult& result, Measurement& measurement) {
  measurement.counters.insert({{kAnswered, result.answered},
                               {kUnanswered, result.unanswered},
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

bool misses_goal(const Phase& replay, const BlockSettings& settings) {
  return goal_of(settings) && Latency::of(replay.latencies.at(kFirstToken)).p99 > settings.target_seconds;
}

Summary summarize_replay(const Run& run, const BlockSettings& settings, const BlockLayout& layout) {
  const Phases replays = run.named(kReplayPhase);
  Summary summary = summarize_phases(run, replays);
  summary.kept = replays.empty() ? "no figures" : "the figures so far";
  if (!replays.empty()) ReplaySummarizer(run, settings, layout, summary).summarize();
  return summary;
}

Audit audit_replay(const std::string& folder, const BlockSettings& settings, const BlockLayout& layout) {
  const Summary summary = summary_from_json(read_json(join_path(folder, "summary.json")));
  const auto figure = [&](const char* key) { return value_of(summary.figures, key).value_or(NAN); };
  Audit audit;
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) audit.faults.emplace_back(fault);
  };
  const auto block_bytes = static_cast<double>(layout.block_bytes());
  require(figure(kBlocksLoaded) * block_bytes <= static_cast<double>(summary.storage[Operation::kRead].bytes),
          "it has loaded more blocks than its bytes read allow");
  require(
      figure(kBlocksWritten) * block_bytes <= static_cast<double>(summary.storage[Operation::kWrite].bytes),
      "it has written more blocks than its bytes written allow");
  require(figure(kPrefixTokens) <= figure(kBlocksLoaded) * static_cast<double>(layout.block_tokens()),
          "it has loaded more tokens than its blocks hold");
  if (const std::optional<double> speedup = value_of(summary.figures, kSpeedupFigure)) {
    const double computed = figure(kPrefixTokens) / settings.prefill_speed / figure(kPrefixSeconds);
    require(is_nearly(*speedup, computed),
            "its speedup_over_recompute is not what its prefixes and their times give");
  }
  const std::optional<Goal> goal = goal_of(settings);
  require(goal.value_or(Goal()).threshold == summary.goal.value_or(Goal()).threshold,
          "its target is not that of its configuration");
  return audit;
}

}  // namespace feedbench::kvcache

#include "block_summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/verdicts.hpp"
#include "block_verdict.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"
#include "shared_results.hpp"

namespace feedbench::kvcache {
namespace {

constexpr const char* kSpeedupFigure = "speedup_over_recompute";
constexpr const char* kHitRateFigure = "prefix_hit_percentage";

/// Makes the summary of a run that has its replay.
class ReplaySummarizer {
 public:
  ReplaySummarizer(const Run& run, const BlockSettings& settings, const BlockLayout& layout, Summary& summary)
      : run_(run),
        replay_(*run.named(kReplayPhase).front()),
        settings_(settings),
        layout_(layout),
        standing_(Standing::of(replay_, settings)),
        summary_(summary) {}

  void summarize() {
    add_counts();
    mark_derived_latencies();
    if (is_paced()) add_first_token_figures();
    summary_.rate_figure = is_paced() && standing_.speedup ? kSpeedupFigure : kRequestRate;
    summary_.goal_earned = standing_.has_kept_up();
    summary_.verdict = judge_replay(run_, settings_, layout_.concurrency());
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

  void add_counts() {
    const auto add = [&](const char* counter, const char* unit, const char* label = "") {
      summary_.figures.push_back(
          {.key = counter, .unit = unit, .value = count(counter), .label = label, .decimals = 0});
    };
    summary_.figures.push_back({.key = kRequestRate,
                                .unit = "requests/s",
                                .value = count(kRequestRate),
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

  /// These rest on the prefill speed.
  void mark_derived_latencies() {
    for (Figure& figure : summary_.figures) {
      for (const char* name : {kFirstToken, kWithoutCache, kPrefill, kPrefixRecompute}) {
        if (figure.key.starts_with(fmt::format("{}_latency_", name)))
          figure.origin = Figure::Origin::kDerived;
      }
    }
  }

  void add_first_token_figures() {
    const auto make_headline = [&](const char* name, const char* percentile, const char* label) {
      Figure& figure = *std::ranges::find(summary_.figures, latency_figure(name, percentile), &Figure::key);
      figure.label = label;
      figure.decimals = 3;
    };
    make_headline(kFirstToken, "p50", "Median first token, s");
    make_headline(kFirstToken, "p99", "p99 first token, s");
    make_headline(kWithoutCache, "p99", "p99 without the cache, s");
    if (const std::optional<double> factor = standing_.speedup) {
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
        count(kAnswered), count(kRequestRate), waiting, count(kBlocksHit), count(kBlocksWritten),
        count(kBlocksEvicted), hit_percentage());
  }

  [[nodiscard]] std::string percentiles(const char* name) const {
    return fmt::format("median {}, p99 {}", format_duration(latency(name).p50),
                       format_duration(latency(name).p99));
  }

  [[nodiscard]] std::string first_token_lines() const {
    std::string lines =
        fmt::format("Time to first token: {}\n  Without the cache, at {:g} tokens/s of prefill: {}\n",
                    percentiles(kFirstToken), settings_.prefill_speed, percentiles(kWithoutCache));
    if (const std::optional<double> factor = standing_.speedup) {
      lines += fmt::format("Loading a prefix: {}\n  Computing it again: {}\n", percentiles(kPrefixLoad),
                           percentiles(kPrefixRecompute));
      lines += comparison_line(*factor);
    }
    lines += backlog_lines();
    const std::optional<Goal> goal = goal_of(settings_);
    if (!goal) return lines;
    return lines + fmt::format("The {} {}\n", goal->label,
                               goal->standing(standing_.passes(), summary_.figures,
                                              "the target of " + goal->show_threshold()));
  }

  [[nodiscard]] std::string comparison_line(double speedup) const {
    if (speedup == 0) return "This storage does not beat recomputing: no prefix arrived\n";
    if (speedup < 1)
      return fmt::format("This storage does not beat recomputing, which is {:.2f} times as fast\n",
                         1 / speedup);
    if (standing_.has_kept_up())
      return fmt::format("This storage beats recomputing: it is {:.2f} times as fast\n", speedup);
    return fmt::format("This storage was {:.2f} times as fast as recomputing, but did not keep up\n",
                       speedup);
  }

  [[nodiscard]] std::string backlog_lines() const {
    std::string lines;
    if (standing_.loads_fell_behind)
      lines += "  Too many requests were left waiting: the rate is too high, or the run too short to tell\n";
    if (standing_.stores_fell_behind)
      lines += "  The stores fell behind: the rate is too high, or the run too short to tell\n";
    return lines;
  }

  const Run& run_;
  const Phase& replay_;
  const BlockSettings& settings_;
  const BlockLayout& layout_;
  Standing standing_;
  Summary& summary_;
};

}  // namespace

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

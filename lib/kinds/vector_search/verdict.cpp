#include "verdict.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/disturbance.hpp"
#include "bench/verdicts.hpp"

namespace feedbench::vector_search {
namespace {

/// Where the mean query's time has gone.
std::string time_evidence(const SearchOutcome& outcome, const SearchModel& model) {
  std::string text = fmt::format("The mean query took {}, with {} of compute",
                                 format_duration(outcome.mean(outcome.tally.seconds)),
                                 format_duration(model.mean_compute_seconds()));
  if (outcome.tally.waiting_seconds > 0)
    text += fmt::format(" and {} of waiting to begin",
                        format_duration(outcome.mean(outcome.tally.waiting_seconds)));
  return text + fmt::format(". The mean read took {}.", format_duration(outcome.mean_read_seconds()));
}

std::optional<Verdict> verdict_of_busy_thread(const SearchOutcome& outcome) {
  constexpr double kBusyShare = 0.85;
  constexpr double kLateShare = 0.1;
  // Many short waits keep a thread busy too, but hold up no query.
  const double late_share = outcome.tally.late_seconds / outcome.working_seconds();
  if (outcome.busiest_thread < kBusyShare || late_share < kLateShare) return std::nullopt;
  return Verdict{.bottleneck = "client_cpu",
                 .finding = "the client's thread that carries the queries, so the storage may carry more.",
                 .evidence = fmt::format("It had a CPU, or waited for one, for {:.0f}% of the time, and "
                                         "caused {:.0f}% of the queries' time.",
                                         100 * std::min(outcome.busiest_thread, 1.0), 100 * late_share),
                 .advice = "Raise vector.threads if the client has CPUs to spare, or use more clients."};
}

/// Blames the longest outage or pause, if they last long enough to explain the result.
std::optional<Verdict> verdict_of_disturbance(const Run& run, const Phase& search,
                                              const SearchSettings& settings) {
  const std::vector<Disturbance> all = disturbances_of(search);
  double seconds = 0;
  for (const Disturbance& each : all) seconds += each.standstill.seconds;
  // At a rate, all queries that arrive meanwhile are late, and one in a hundred decides the p99.
  const double least_share = settings.has_arrivals() ? 0.01 : 0.1;
  if (seconds <= least_share * search.seconds) return std::nullopt;
  const Disturbance& longest =
      *std::ranges::max_element(all, {}, [](const Disturbance& each) { return each.standstill.seconds; });
  return verdict_of(longest, run);
}

/// A thread that waits for a CPU sees its reads end late, which looks like slow storage.
std::optional<Verdict> verdict_of_starved_thread(const SearchOutcome& loaded, double alone_seconds) {
  constexpr double kLeastWaitShare = 0.1;
  const double lost_share = 1 - (alone_seconds / loaded.mean(loaded.working_seconds()));
  if (loaded.cpu_wait_share < std::max(kLeastWaitShare, lost_share / 2)) return std::nullopt;
  return Verdict{
      .bottleneck = "client_cpu",
      .finding = "a client's busy CPUs, so the storage may carry more.",
      .evidence = fmt::format("A thread that carries queries waited for a CPU for {:.0f}% of their time.",
                              100 * loaded.cpu_wait_share),
      .advice = "Stop other programs on the clients, or use fewer ranks and threads on each."};
}

/// Sets the run beside the same queries on idle storage.
Verdict judge_by_probe(const SearchOutcome& loaded, const SearchOutcome& idle, const SearchSettings& settings,
                       const SearchModel& model) {
  constexpr double kClearlySlowerRead = 1.5;
  constexpr double kClearlySlowerQuery = 1.25;
  const double alone_seconds = idle.tally.latency.percentile(0.5);
  const std::string evidence =
      fmt::format("{} With no other load, a query took {} and a read {}.", time_evidence(loaded, model),
                  format_duration(alone_seconds), format_duration(idle.mean_read_seconds()));
  if (settings.target_seconds > 0 && alone_seconds > settings.target_seconds) {
    return {.bottleneck = "storage",
            .cause = "read_latency",
            .finding = "storage: its reads take too long for even one query at a time.",
            .evidence = evidence,
            .advice = "A higher vector.beam_width or vector.cached_nodes needs fewer rounds."};
  }
  if (loaded.mean_read_seconds() > kClearlySlowerRead * idle.mean_read_seconds() &&
      loaded.mean(loaded.working_seconds()) > kClearlySlowerQuery * alone_seconds) {
    return {.bottleneck = "storage",
            .cause = "read_rate",
            .finding = "storage: the reads queue there, and take longer than when it is idle.",
            .evidence = evidence};
  }
  const bool has_waited = loaded.tally.waiting_seconds > 0.1 * loaded.tally.seconds;
  if (has_waited || !falls_short(loaded, settings)) {
    return {.bottleneck = "concurrency",
            .more_in_flight_helps = true,
            .finding = "too few queries in flight: the storage answers about as fast as when it is idle.",
            .evidence = evidence,
            .advice = fmt::format("Raise vector.concurrency to {}.", 2 * settings.concurrency)};
  }
  const Latency reads = Latency::of(loaded.read_latency);
  return {
      .bottleneck = "storage",
      .cause = "read_latency",
      .finding = "storage: its slower reads make some queries late, since each round waits for its slowest.",
      .evidence = fmt::format("{} Under load, the reads had a p99 of {} and a p99.9 of {}.", evidence,
                              format_duration(reads.p99), format_duration(reads.p999))};
}

}  // namespace

std::optional<Goal> goal_of(const SearchSettings& settings) {
  if (settings.target_seconds == 0) return std::nullopt;
  return Goal{.figure = fmt::format("{}_latency_p99_seconds", kQueryLatency),
              .label = "p99 latency",
              .unit = "s",
              .threshold = settings.target_seconds,
              .direction = Goal::Direction::kAtMost,
              .load = {.noun = "query per second", .key = kQueryRateKey}};
}

bool falls_short(const SearchOutcome& outcome, const SearchSettings& settings) {
  if (settings.has_arrivals() && !outcome.has_kept_up()) return true;
  return settings.target_seconds > 0 && Latency::of(outcome.tally.latency).p99 > settings.target_seconds;
}

Verdict judge_search(const Run& run, const SearchSettings& settings, const SearchModel& model) {
  const Phases searches = run.named(kSearchPhase);
  const SearchOutcome outcome = SearchOutcome::of(*searches.front());
  const std::string evidence = time_evidence(outcome, model);
  const bool is_short = falls_short(outcome, settings);
  if (!is_short && settings.has_arrivals())
    return {
        .bottleneck = "none", .finding = "none: the queries were answered in time.", .evidence = evidence};
  if (is_short && settings.target_seconds > 0 && model.mean_compute_seconds() > settings.target_seconds) {
    return {.bottleneck = "compute",
            .finding = "the compute time: no storage could meet the target.",
            .evidence = evidence,
            .advice = "Raise vector.p99_target, or lower vector.search_list."};
  }
  if (auto verdict = verdict_of_disturbance(run, *searches.front(), settings)) {
    verdict->evidence = evidence;
    return *verdict;
  }
  if (const auto verdict = verdict_of_busy_thread(outcome)) return *verdict;
  if (const auto verdict = verdict_of_busy_host(run, searches)) return *verdict;

  const Phases probes = run.named(kIdlePhase);
  if (!probes.empty()) {
    const SearchOutcome idle = SearchOutcome::of(*probes.front());
    if (idle.read_latency.count() > 0) {
      Verdict verdict = judge_by_probe(outcome, idle, settings, model);
      // Simulated storage gives the exact time of each read, however late the thread comes for it.
      if (verdict.bottleneck != "storage" || run.traits.simulated) return verdict;
      return verdict_of_starved_thread(outcome, idle.tally.latency.percentile(0.5)).value_or(verdict);
    }
  }
  return {.bottleneck = is_short ? "unclear" : "throughput_test",
          .finding = "storage, or the queries in flight: a new query began only when there was room for it.",
          .evidence = evidence,
          .advice = by_program("A run by itself with --explain tells the two apart.", "")};
}

}  // namespace feedbench::vector_search

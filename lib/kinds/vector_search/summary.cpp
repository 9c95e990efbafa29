#include "summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/verdicts.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"
#include "verdict.hpp"

namespace feedbench::vector_search {
namespace {

constexpr const char* kReadsPerQueryFigure = "reads_per_query";
constexpr const char* kRoundsPerQueryFigure = "rounds_per_query";
constexpr const char* kReadsPerSecondFigure = "reads_per_second";
constexpr const char* kQueriesFigure = "queries_answered";

bool is_extrapolated(const IndexShape& shape) { return shape.points_of(0) > kMostMeasuredPoints; }

std::string latency_key(const char* of_what, const char* statistic) {
  return fmt::format("{}_latency_{}_seconds", of_what, statistic);
}

/// Adds to the median, the p99 and the maximum that every latency has.
void add_latency_statistics(Figures& figures, const char* of_what, const Histogram& latency, double mean) {
  figures.push_back({.key = latency_key(of_what, "mean"), .unit = "s", .value = mean});
  figures.push_back({.key = latency_key(of_what, "p95"), .unit = "s", .value = latency.percentile(0.95)});
  figures.push_back({.key = latency_key(of_what, "p999"), .unit = "s", .value = latency.percentile(0.999)});
}

void add_figures(Figures& figures, const SearchOutcome& outcome) {
  const QueryTally& tally = outcome.tally;
  const auto queries = static_cast<double>(tally.queries);
  figures.insert(figures.begin(), {.key = kQueryRateFigure,
                                   .unit = "queries/s",
                                   .value = queries / outcome.seconds,
                                   .label = "Queries/s"});
  figures.push_back({.key = kReadsPerSecondFigure,
                     .unit = "reads/s",
                     .value = static_cast<double>(outcome.read_latency.count()) / outcome.seconds,
                     .label = "Reads/s",
                     .decimals = 0});
  figures.push_back({.key = kReadsPerQueryFigure,
                     .unit = "reads",
                     .value = outcome.mean(static_cast<double>(tally.reads)),
                     .origin = Figure::Origin::kDerived,
                     .label = "Reads per query"});
  figures.push_back({.key = kRoundsPerQueryFigure,
                     .unit = "rounds",
                     .value = outcome.mean(static_cast<double>(tally.rounds)),
                     .origin = Figure::Origin::kDerived});
  figures.push_back({.key = kQueriesFigure, .unit = "queries", .value = queries, .decimals = 0});
  figures.push_back({.key = "queries_unanswered",
                     .unit = "queries",
                     .value = static_cast<double>(outcome.unanswered),
                     .decimals = 0});
  add_latency_statistics(figures, kQueryLatency, tally.latency, outcome.mean(tally.seconds));
  add_latency_statistics(figures, "read", outcome.read_latency, outcome.mean_read_seconds());

  const auto make_headline = [&](const char* percentile, const char* label) {
    Figure& figure = *std::ranges::find(figures, latency_key(kQueryLatency, percentile), &Figure::key);
    figure.label = label;
    figure.decimals = 4;
  };
  make_headline("p50", "Median query, s");
  make_headline("p99", "p99 query, s");
}

/// The members of the summary of MLPerf Storage's vector database benchmark that mean the same here.
Json mlperf_members(const Figures& figures, const IndexShape& shape, double seconds) {
  const auto figure = [&](const std::string& key) { return value_of(figures, key).value_or(NAN); };
  Json members{{"num_vectors", shape.points},
               {"dimension", shape.dimension},
               {"index_type", "DISKANN"},
               {"throughput_qps", figure(kQueryRateFigure)},
               {"total_time_seconds", seconds},
               {"query_count", static_cast<uint64_t>(value_of(figures, kQueriesFigure).value_or(0))}};
  for (const char* statistic : {"mean", "p95", "p99", "p999"})
    members[fmt::format("{}_latency_ms", statistic)] = 1000 * figure(latency_key(kQueryLatency, statistic));
  return members;
}

std::string details_of(const Summary& summary, const SearchOutcome& outcome, const IndexShape& shape,
                       const SearchSettings& settings) {
  const Segments segments = segments_of(shape);
  Json details = mlperf_members(summary.figures, shape, outcome.seconds);
  details["feedbench"]["vector_search"] = {{"model", model_caveat(shape)},
                                           {"extrapolated", is_extrapolated(shape)},
                                           {"index_bytes", bytes_of(segments)},
                                           {"read_bytes", segments.front().block_bytes()},
                                           {"concurrency", settings.concurrency},
                                           {"query_rate", settings.query_rate},
                                           {"thread_for_each_read", outcome.used_threads}};
  return details.dump();
}

std::string percentiles_of(const Histogram& histogram, double mean) {
  const Latency latency = Latency::of(histogram);
  return fmt::format("mean {}, median {}, p99 {}, p99.9 {}", format_duration(mean),
                     format_duration(latency.p50), format_duration(latency.p99),
                     format_duration(latency.p999));
}

std::string figure_lines(const Figures& figures, const SearchOutcome& outcome) {
  const auto figure = [&](const char* key) { return value_of(figures, key).value_or(0); };
  const std::string unanswered =
      outcome.unanswered > 0 ? fmt::format(", and {} still waiting at the end", outcome.unanswered) : "";
  return fmt::format("Queries: {:.1f} a second; {} answered{}\n  Each took: {}\n", figure(kQueryRateFigure),
                     outcome.tally.queries, unanswered,
                     percentiles_of(outcome.tally.latency, outcome.mean(outcome.tally.seconds))) +
         fmt::format("Reads: {:.0f} a second; {:.1f} a query, in {:.1f} rounds\n  Each took: {}\n",
                     figure(kReadsPerSecondFigure), figure(kReadsPerQueryFigure),
                     figure(kRoundsPerQueryFigure),
                     percentiles_of(outcome.read_latency, outcome.mean_read_seconds()));
}

std::string standing_lines(const Summary& summary, const SearchOutcome& outcome,
                           const SearchSettings& settings) {
  if (!summary.goal_earned) return "The queries came faster than they were answered, so the run fails\n";
  const std::optional<Goal> goal = goal_of(settings);
  if (!goal) return {};
  return fmt::format("The {} {}\n", goal->label,
                     goal->standing(!falls_short(outcome, settings), summary.figures,
                                    "the target of " + goal->show_threshold()));
}

void warn_of_short_run(Summary& summary, const SearchOutcome& outcome, const SearchSettings& settings) {
  constexpr uint64_t kQueriesForP99 = 100;
  constexpr double kLeastShareInFlight = 0.9;
  if (outcome.tally.queries < kQueriesForP99) {
    summary.warnings.push_back(fmt::format(
        "a p99 takes 100 queries or more, and this run has {}. Run for longer", outcome.tally.queries));
  }
  uint64_t places = 0;
  for (const HostSummary& host : summary.hosts) places += host.ranks * settings.concurrency;
  const double in_flight = outcome.tally.seconds / outcome.seconds;
  if (settings.has_arrivals() || in_flight >= kLeastShareInFlight * static_cast<double>(places)) return;
  summary.warnings.push_back(
      fmt::format("a mean of {:.1f} queries were in flight, and not {}, since much of the run was the wait "
                  "for its last ones. Run for longer",
                  in_flight, places));
}

void warn_of_busy_cpus(Summary& summary, const SearchOutcome& outcome) {
  constexpr double kLeastWaitShare = 0.05;
  constexpr double kBusyPercentage = 90;
  if (outcome.cpu_wait_share >= kLeastWaitShare) {
    summary.warnings.push_back(
        fmt::format("the queries waited for a CPU for {:.0f}% of their time, which is in their latency. Use "
                    "clients with idle CPUs",
                    100 * outcome.cpu_wait_share));
    return;
  }
  // The kernel's part of a read may wait for a CPU too, which the thread does not see.
  const auto busy = std::ranges::find_if(summary.hosts, [](const HostSummary& host) {
    return host.cpu_busy_percentage.value_or(0) >= kBusyPercentage;
  });
  if (busy == summary.hosts.end() || summary.verdict.bottleneck != "storage" || summary.simulated) return;
  summary.warnings.push_back(
      fmt::format("the CPUs of {} were {:.0f}% busy, which can make reads slow on any storage. Use clients "
                  "with idle CPUs",
                  busy->hostname, busy->cpu_busy_percentage.value_or(0)));
}

}  // namespace

std::string model_caveat(const IndexShape& shape) {
  const char* extrapolation =
      is_extrapolated(shape) ? ", which above 100,000 points in a segment is an extrapolation" : "";
  return fmt::format("The reads of each query come from a model of DiskANN{}.", extrapolation);
}

Summary summarize_search(const Run& run, const IndexShape& shape, const SearchSettings& settings) {
  const Phases searches = run.named(kSearchPhase);
  Summary summary = summarize_phases(run, searches);
  summary.kept = "no figures";
  if (searches.empty()) return summary;
  const SearchOutcome outcome = SearchOutcome::of(*searches.front());
  summary.goal_earned = outcome.tally.queries > 0;
  if (!summary.goal_earned) return summary;

  summary.kept = "the figures so far";
  add_figures(summary.figures, outcome);
  summary.rate_figure = kQueryRateFigure;
  summary.goal_earned = !settings.has_arrivals() || outcome.has_kept_up();
  summary.verdict = judge_search(run, settings, SearchModel(shape, settings));
  summary.details = details_of(summary, outcome, shape, settings);
  summary.closing_lines = figure_lines(summary.figures, outcome) + standing_lines(summary, outcome, settings);
  // Reports show the evidence, and not the closing lines.
  summary.verdict.evidence += " " + model_caveat(shape);
  summary.closing_lines += verdict_lines(summary.verdict);
  warn_of_short_run(summary, outcome, settings);
  warn_of_busy_cpus(summary, outcome);
  warn_of_caches(summary, "an index that is larger than the clients' memory");
  return summary;
}

Audit audit_search(const Job& job, const Registry& /*registry*/, const std::string& folder) {
  const Json document = read_json(join_path(folder, "summary.json"));
  const Summary summary = summary_from_json(document);
  if (summary.status != Status::kComplete) return {};
  const IndexShape shape = shape_in(job.values);
  const auto settings = job.values.get<SearchSettings>();
  const auto figure = [&](const char* key) { return value_of(summary.figures, key).value_or(NAN); };
  Audit audit;
  const auto require = [&](bool holds, const std::string& fault) {
    if (!holds) audit.faults.push_back(fault);
  };

  const double seconds = member_number(document, "total_time_seconds", NAN);
  const OperationSummary& reads = summary.storage[Operation::kRead];
  const auto read_count = static_cast<double>(reads.calls);
  require(is_nearly(figure(kQueryRateFigure), figure(kQueriesFigure) / seconds),
          "its queries_per_second is not its queries over its time");
  require(is_nearly(figure(kReadsPerSecondFigure), read_count / seconds) &&
              is_nearly(reads.mib_per_second, static_cast<double>(reads.bytes) / kMiB / seconds),
          "its rates of reading are not its reads over its time");
  require(is_nearly(figure(kReadsPerQueryFigure) * figure(kQueriesFigure), read_count),
          "its queries and reads_per_query do not give its reads");
  require(reads.bytes == reads.calls * Segment(shape, 0).block_bytes(),
          "its reads do not have the size that its configuration gives");
  const Json expected = mlperf_members(summary.figures, shape, seconds);
  for (const auto& [key, value] : expected.items()) {
    const bool agrees = value.is_number() ? is_nearly(member_number(document, key, NAN), value.get<double>())
                                          : document.value(key, Json()) == value;
    require(agrees, fmt::format("its {} is not what its figures and its configuration give", key));
  }
  require(goal_of(settings).value_or(Goal()).threshold == summary.goal.value_or(Goal()).threshold,
          "its target is not that of its configuration");
  return audit;
}

}  // namespace feedbench::vector_search

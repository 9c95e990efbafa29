#include "history.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.hpp"

namespace feedbench {
namespace {

/// Single runs are of one night if they begin within this time of its first. Dates would cut it at midnight.
constexpr double kNightSeconds = 8 * 3600;

/// The least step that is marked. Nights differ more than the runs of one night do, and a latency under load
/// moves with the queues.
constexpr double kLeastStep = 0.03;
constexpr double kLeastStepOfLatency = 0.25;

/// A run, with the identity of its result.
struct DatedRun {
  double start;
  const StoredRun* run;
  const Result* result;
};

Identity whatever_the_outcome(Identity identity) {
  identity.met_goal = true;
  return identity;
}

/// `runs` are those of one trend, in order of start.
std::vector<Night> nights_of(const std::vector<DatedRun>& runs) {
  std::vector<Night> nights;
  std::vector<RunPointers> runs_by_night;
  RunPointers all;
  std::map<Identity, size_t> latest;
  for (const auto& [start, run, result] : runs) {
    const Identity identity = whatever_the_outcome(result->identity);
    const auto found = latest.find(identity);
    const bool continues = found != latest.end() && (!identity.campaign.empty() ||
                                                     start - nights[found->second].start < kNightSeconds);
    if (!continues) {
      const Summary& summary = run->summary;
      latest[identity] = nights.size();
      nights.push_back({.start = start,
                        .start_text = summary.zoned_start.empty() ? summary.start : summary.zoned_start,
                        .identity = identity});
      runs_by_night.emplace_back();
    }
    const size_t night = latest.at(identity);
    nights[night].runs.push_back(run->name);
    runs_by_night[night].push_back(run);
    all.push_back(run);
  }
  const std::string rate_key = shared_rate_key(all);
  for (size_t i = 0; i < nights.size(); ++i) nights[i].measures = measures_of(runs_by_night[i], rate_key);
  return nights;
}

std::vector<Trend> trends_of_results(const std::vector<Result>& results) {
  std::vector<std::vector<DatedRun>> jobs;
  std::map<std::tuple<Facts, Facts, std::string>, size_t> numbers;
  for (const Result& result : results) {
    for (const StoredRun& run : result.runs) {
      if (!run.start || run.is_from_search()) continue;
      const auto key = std::tuple(result.identity.work, result.identity.settings, run.part_of_mix());
      const auto [entry, is_new] = numbers.emplace(key, jobs.size());
      if (is_new) jobs.emplace_back();
      jobs[entry->second].push_back({.start = *run.start, .run = &run, .result = &result});
    }
  }
  std::vector<Trend> trends;
  std::map<std::string, const Result*> first_by_title;
  for (std::vector<DatedRun>& runs : jobs) {
    std::ranges::stable_sort(runs, {}, &DatedRun::start);
    const Result& result = *runs.front().result;
    std::string title = result.title();
    if (result.first().is_from_mix()) title += ", " + result.first().part_of_mix();
    const Result& namesake = *first_by_title.emplace(title, &result).first->second;
    if (&namesake != &result)
      title += ", with " + listed(describe_other_job(result.first(), namesake.first()), "and");
    trends.push_back({.title = title, .workload = result.first().workload, .nights = nights_of(runs)});
  }
  return trends;
}

std::vector<Trend> trends_of_searches(const std::vector<FoundSearch>& searches) {
  std::map<std::string, Trend> by_title;
  for (const FoundSearch& search : searches) {
    const SearchRecord& record = search.record;
    const auto start = parse_timestamp(record.start);
    if (!start || !record.maximum) continue;
    const std::string title = fmt::format("{}, search for {} of {} on {}", record.workload, record.goal.label,
                                          record.goal.show_threshold(), counted(record.hosts, "host"));
    Trend& trend = by_title.emplace(title, Trend{.title = title, .workload = record.workload}).first->second;
    trend.nights.push_back({.start = *start,
                            .start_text = record.start,
                            .identity = {.labels = record.labels},
                            .runs = {search.name},
                            .measures = measures_of(record)});
  }
  std::vector<Trend> trends;
  for (auto& [title, trend] : by_title) {
    std::ranges::stable_sort(trend.nights, {}, &Night::start);
    trends.push_back(std::move(trend));
  }
  return trends;
}

void add_steps_of_figure(Trend& trend, const Measure& figure) {
  std::vector<size_t> positions;
  std::vector<std::vector<double>> values;
  for (size_t i = 0; i < trend.nights.size(); ++i) {
    const Measure* measure = find_measure(trend.nights[i].measures, figure.key);
    if (measure == nullptr) continue;
    positions.push_back(i);
    values.push_back(measure->values);
  }
  for (LevelStep level : find_level_steps(values, figure.is_latency ? kLeastStepOfLatency : kLeastStep)) {
    if (figure.is_latency && std::abs(level.after - level.before) <= kLeastLatencySpreadSeconds) continue;
    const Night& before = trend.nights[positions[level.night - 1]];
    level.night = positions[level.night];
    trend.steps.push_back({.figure = figure,
                           .level = level,
                           .changes = describe_changes(trend.nights[level.night].identity, before.identity)});
  }
}

void add_figures_and_steps(Trend& trend) {
  for (const Night& night : trend.nights) {
    for (const Measure& measure : night.measures) {
      if (find_measure(trend.figures, measure.key) != nullptr) continue;
      trend.figures.push_back(measure);
      trend.figures.back().values.clear();
    }
  }
  for (const Measure& figure : trend.figures) {
    if (figure.role != Measure::Role::kTail) add_steps_of_figure(trend, figure);
  }
  std::ranges::stable_sort(trend.steps, {}, [](const TrendStep& step) { return step.level.night; });
}

}  // namespace

std::string Night::date() const { return start_text.substr(0, std::string_view("YYYY-MM-DD").size()); }

std::vector<Trend> find_trends(const std::vector<Result>& results, const std::vector<FoundSearch>& searches) {
  std::vector<Trend> trends = trends_of_results(results);
  std::ranges::move(trends_of_searches(searches), std::back_inserter(trends));
  if (std::ranges::none_of(trends, [](const Trend& trend) { return trend.nights.size() > 1; })) return {};
  for (Trend& trend : trends) add_figures_and_steps(trend);
  return trends;
}

}  // namespace feedbench

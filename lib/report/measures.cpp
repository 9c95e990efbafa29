#include "measures.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/result.hpp"
#include "results/search_record.hpp"
#include "stats/steps.hpp"

namespace feedbench {
namespace {

using Role = Measure::Role;

Measures ceiling_measures() {
  return {{.key = kCeilingRateFigure, .label = "Ceiling, MiB/s", .unit = "MiB/s", .role = Role::kLimit},
          {.key = kCeilingAcceleratorsFigure, .label = "Ceiling, accelerators", .unit = "accelerators"},
          {.key = kIdleLatencyFigure,
           .label = "Idle read latency, ms",
           .unit = "s",
           .role = Role::kLimit,
           .is_latency = true}};
}

/// Adds the figure `key` under its own label, if a run has it and it has not been added.
void add_run_figure(Measures& measures, const RunPointers& runs, const std::string& key, Role role) {
  if (find_measure(measures, key) != nullptr) return;
  Measure measure{.key = key, .role = role};
  for (const StoredRun* run : runs) {
    const Figure* figure = find_figure(run->summary.figures, key);
    if (figure == nullptr) continue;
    measure.label = label_of(*figure);
    measure.unit = figure->unit;
    measure.values.push_back(figure->value);
  }
  if (!measure.values.empty()) measures.push_back(std::move(measure));
}

/// Adds the rate of saves or of loads. `series_name` names the `Series` that has the rate of each.
void add_transfer_rate(Measures& measures, const RunPointers& runs, const char* key,
                       const char* series_name) {
  add_run_figure(measures, runs, key, Role::kLimit);
  const auto measure = std::ranges::find(measures, key, &Measure::key);
  if (measure == measures.end() || measure->values.size() > 1) return;
  for (const StoredRun* run : runs) {
    const auto series = std::ranges::find(run->summary.series, series_name, &Series::name);
    if (series != run->summary.series.end() && !series->values.empty()) measure->values = series->values;
  }
}

void add_latency(Measures& measures, const RunPointers& runs, Operation operation, const char* percentile,
                 double Latency::* member) {
  Measure measure{.key = fmt::format("{}_latency_{}_seconds", name_of(operation), percentile),
                  .label = fmt::format("Latency of {}s, {}, ms", name_of(operation), percentile),
                  .unit = "s",
                  .role = member == &Latency::p50 ? Role::kShown : Role::kTail,
                  .is_latency = true};
  for (const StoredRun* run : runs) {
    const Latency& latency = run->summary.storage[operation].latency;
    if (latency.max > 0) measure.values.push_back(latency.*member);
  }
  if (!measure.values.empty()) measures.push_back(std::move(measure));
}

/// Adds the latency on which the runs have a target. At a rate of arrivals it shows a loss, and the rate not.
void add_goal_latency(Measures& measures, const RunPointers& runs, const Goal& goal) {
  add_run_figure(measures, runs, goal.figure, Role::kUnderLoad);
  const auto measure = std::ranges::find(measures, goal.figure, &Measure::key);
  if (measure == measures.end()) return;
  measure->label = goal.label + ", ms";
  measure->is_latency = true;
}

Measures flat_out_measures(const RunPointers& runs) {
  Measures measures = ceiling_measures();
  for (Measure& measure : measures) {
    for (const StoredRun* run : runs) {
      if (const auto value = value_of(run->summary.figures, measure.key)) measure.values.push_back(*value);
    }
  }
  std::erase_if(measures, [](const Measure& measure) { return measure.values.empty(); });
  return measures;
}

Measures loaded_measures(const RunPointers& runs, const std::string& rate_key) {
  const StoredRun& first = *runs.front();
  const bool by_goodput = first.has_goodput_goal();
  Measures measures;
  if (by_goodput) add_run_figure(measures, runs, kGoodputFigure, Role::kUnderLoad);
  const bool rate_is_of_checkpoints = rate_key == kSaveRateFigure || rate_key == kLoadRateFigure;
  if (!rate_is_of_checkpoints)
    add_run_figure(measures, runs, rate_key, by_goodput ? Role::kShown : Role::kUnderLoad);
  if (first.summary.goal) {
    if (first.has_latency_goal()) add_goal_latency(measures, runs, *first.summary.goal);
    add_run_figure(measures, runs, kAuFigure, Role::kShown);
  }
  add_run_figure(measures, runs, kGoodputFigure, Role::kShown);
  add_run_figure(measures, runs, kSampleRateFigure, Role::kShown);
  add_transfer_rate(measures, runs, kSaveRateFigure, "saves");
  add_transfer_rate(measures, runs, kLoadRateFigure, "loads");
  return measures;
}

}  // namespace

double Measure::mean() const { return spread_of(values).mean; }

double Measure::in_shown_unit(double value) const {
  constexpr double kMillisecondsPerSecond = 1000;
  return is_latency ? value * kMillisecondsPerSecond : value;
}

std::string Measure::show(double value) const {
  constexpr double kLeastOfFourDigits = 1000;
  const double shown = in_shown_unit(value);
  return shown >= kLeastOfFourDigits ? fmt::format("{:.0f}", shown) : fmt::format("{:.4g}", shown);
}

double Measure::least_spread(double baseline) const {
  if (!is_latency) return kLeastRateSpread;
  return baseline > 0 ? std::max(kLeastLatencySpread, kLeastLatencySpreadSeconds / baseline)
                      : kLeastLatencySpread;
}

RunPointers pointers_to(std::span<const StoredRun> runs) {
  RunPointers pointers;
  for (const StoredRun& run : runs) pointers.push_back(&run);
  return pointers;
}

std::string shared_rate_key(const RunPointers& runs) {
  const Summary& first = runs.front()->summary;
  const bool any_is_derived = std::ranges::any_of(
      runs, [](const StoredRun* run) { return run->summary.rate_figure == kDerivedRateFigure; });
  const bool first_trains = find_figure(first.figures, kDerivedRateFigure) != nullptr;
  return any_is_derived && first_trains ? kDerivedRateFigure : first.rate_figure;
}

Measures measures_of(const RunPointers& runs, const std::string& rate_key) {
  Measures measures = runs.front()->is_flat_out() ? flat_out_measures(runs) : loaded_measures(runs, rate_key);
  for (const Operation operation :
       {Operation::kRead, Operation::kOpen, Operation::kWrite, Operation::kSync}) {
    add_latency(measures, runs, operation, "p50", &Latency::p50);
    add_latency(measures, runs, operation, "p99", &Latency::p99);
  }
  return measures;
}

Measures measures_of(const SearchRecord& search) {
  Measures measures;
  if (search.maximum) {
    const std::string unit = plural(search.goal.load.noun);
    measures.push_back({.key = kMaximumFigure,
                        .label = "Maximum, " + unit,
                        .unit = unit,
                        .role = Role::kLimit,
                        .values = {static_cast<double>(search.maximum->load)}});
  }
  if (!search.ceiling) return measures;
  const std::map<std::string, double> values{{kCeilingRateFigure, search.ceiling->mib_per_second},
                                             {kCeilingAcceleratorsFigure, search.ceiling->accelerators},
                                             {kIdleLatencyFigure, search.ceiling->idle_read_seconds}};
  for (Measure& measure : ceiling_measures()) {
    // One short probe has no spread, and so cannot be judged.
    measure.role = Role::kShown;
    measure.values = {values.at(measure.key)};
    measures.push_back(std::move(measure));
  }
  return measures;
}

const Measure* find_measure(const Measures& measures, std::string_view key) {
  const auto found = std::ranges::find(measures, key, &Measure::key);
  return found == measures.end() ? nullptr : &*found;
}

}  // namespace feedbench

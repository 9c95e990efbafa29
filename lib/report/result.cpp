#include "report/result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "mlperf/division.hpp"

namespace feedbench {
namespace {

constexpr double kRepeatWithin = 0.05;

bool is_of_one_stage(const Kind& kind, const std::string& key) {
  return std::ranges::any_of(kind.rules.stage_keys,
                             [&](const std::string& start) { return key.starts_with(start); });
}

/// Equal for the runs of one result.
std::string sameness(const StoredRun& run) {
  const Summary& summary = run.summary;
  std::string key = fmt::format("{} {} {} {} {} {} {} {} {:.5g}", run.workload, summary.kind,
                                summary.met_goal, summary.ranks, summary.host_count, run.dataset.files,
                                run.dataset.samples_per_file, run.settings ? "" : run.dataset.mib_per_sample,
                                value_of(summary.figures, kCheckpointSizeFigure).value_or(0));
  for (const auto& [name, value] : run.keys) {
    if (!is_incidental(name) && !is_of_one_stage(*run.kind, name)) key += fmt::format("\n{}={}", name, value);
  }
  return key;
}

/// Every figure that any run has, each in the place that it has in its run.
Figures all_figures(const std::vector<StoredRun>& runs) {
  Figures all;
  for (const StoredRun& run : runs) {
    auto next = all.end();
    for (const Figure& figure : std::views::reverse(run.summary.figures)) {
      const auto known = std::ranges::find(all, figure.key, &Figure::key);
      next = known == all.end() ? all.insert(next, figure) : known;
    }
  }
  return all;
}

void combine_figures(Result& result) {
  result.figures = all_figures(result.runs);
  for (Figure& combined : result.figures) {
    std::vector<double> values;
    double weighted_sum = 0;
    combined.measurements = 0;
    for (const StoredRun& run : result.runs) {
      const Figure* figure = find_figure(run.summary.figures, combined.key);
      if (figure == nullptr) continue;
      values.push_back(figure->value);
      weighted_sum += figure->value * static_cast<double>(figure->measurements);
      combined.measurements += figure->measurements;
    }
    const bool pooled = combined.measurements > 0;
    const Spread spread = spread_of(values);
    combined.value = pooled ? weighted_sum / static_cast<double>(combined.measurements) : spread.mean;
    if (!pooled && values.size() > 1) result.deviations[combined.key] = spread.stdev;
  }
}

std::optional<RuleCheck> repeatability(const Result& result) {
  const std::string& own_choice = result.first().kind->rules.repeated_figure;
  const std::string& key = own_choice.empty() ? result.first().summary.rate_figure : own_choice;
  const auto mean = value_of(result.figures, key);
  if (!mean || result.runs.size() < 2) return std::nullopt;
  double furthest = 0;
  for (const StoredRun& run : result.runs)
    furthest = std::max(furthest, std::abs((value_of(run.summary.figures, key).value_or(0) / *mean) - 1));
  return RuleCheck{
      .name = "repeatability",
      .passed = furthest <= kRepeatWithin,
      .detail = fmt::format("every run is within {:.1f}% of the mean; 5% is allowed", 100 * furthest)};
}

RuleChecks checks_over_runs(const Result& result) {
  if (const auto check_result = result.first().kind->rules.check_result) return check_result(result.figures);
  RuleChecks checks;
  if (const auto& goal = result.first().summary.goal) {
    checks.push_back({.name = goal->label + " target",
                      .passed = result.met_goal(),
                      .detail = fmt::format("{}, which {} the target",
                                            goal->show(value_of(result.figures, goal->figure).value_or(NAN)),
                                            result.met_goal() ? "meets" : "misses")});
  }
  checks.push_back(
      {.name = "runs", .passed = result.runs.size() >= result.runs_needed, .detail = result.progress()});
  if (const auto repeats = repeatability(result)) checks.push_back(*repeats);
  return checks;
}

Edition edition_of(const StoredRun& run, std::string name) {
  if (name.empty() && run.summary.rules) name = run.summary.rules->edition;
  Edition edition = find_edition(name, run.workload);
  // Only the layout tells that another program followed the later rules.
  const bool later_layout = !run.is_ours() && config_folder_of(run.folder).ends_with("dlio_config");
  return name.empty() && later_layout && edition.name == "v1.0" ? find_edition("v2.0", "") : edition;
}

std::optional<Assessment> assess_run(const Registry& registry, const Edition& edition, const StoredRun& run) {
  if (!run.settings || !run.job) return std::nullopt;
  return assess(judge_division(edition, registry, *run.settings, *run.job), registry, *run.job, run.clients);
}

Assessment assess_runs(const Registry& registry, const Edition& edition, const Result& result) {
  const Assessment unknown{
      .edition = edition.name,
      .division = "none",
      .checks = {{.name = "division",
                  .detail = "its configuration is missing, or is not one that feedbench reads"}}};
  Assessment rules = assess_run(registry, edition, result.first()).value_or(unknown);
  if (result.first().kind->rules.stage_keys.empty()) return rules;
  // Stages may differ in their settings, and the lowest division holds.
  for (const StoredRun& run : result.runs) {
    if (rules.division == "none") break;
    if (auto own = assess_run(registry, edition, run); own && own->division != "closed")
      rules = std::move(*own);
  }
  return rules;
}

void complete(const Registry& registry, Result& result, const std::string& edition_name, StoredTree& tree) {
  const Edition edition = edition_of(result.first(), edition_name);
  if (result.first().kind->rules.check_result == nullptr) result.runs_needed = edition.runs;
  const bool has_unmarked_warm_up = !result.first().is_ours() && result.runs_needed &&
                                    edition.warm_up_runs > 0 && result.runs.size() > edition.runs;
  if (has_unmarked_warm_up) {
    tree.left_out.emplace_back(result.first().name, "it is the warm-up, as the first of more than 5 runs");
    result.runs.erase(result.runs.begin());
  }
  combine_figures(result);
  result.rules = assess_runs(registry, edition, result);
  for (RuleCheck& check : checks_over_runs(result)) result.rules.checks.push_back(std::move(check));
}

}  // namespace

bool Result::counts() const {
  return rules.division != "none" &&
         std::ranges::none_of(rules.checks, [](const RuleCheck& check) { return check.passed == false; });
}

std::string Result::title() const {
  const StoredRun& run = first();
  const std::string ranks = run.accelerator().empty()
                                ? counted(run.summary.ranks, run.kind->rank_noun)
                                : fmt::format("{} {}", run.summary.ranks, run.accelerator());
  return fmt::format("{} on {}, {}", run.model(), ranks, counted(run.summary.host_count, "host"));
}

std::string Result::progress() const {
  std::string done =
      runs_needed ? fmt::format("{} of {} runs", runs.size(), *runs_needed) : counted(runs.size(), "run");
  if (const auto& goal = first().summary.goal; goal && !met_goal())
    done += fmt::format(", not counted: {} misses the target", goal->label);
  return done;
}

std::string Result::standing() const {
  if (!counts()) return fmt::format("Does not meet the {} rules", rules.edition);
  return fmt::format("Meets the {} rules, in the {} division", rules.edition, rules.division);
}

std::vector<std::pair<std::string, std::string>> Result::headline() const {
  std::vector<std::pair<std::string, std::string>> shown;
  for (const Figure& figure : figures) {
    if (figure.label.empty()) continue;
    std::string text = fmt::format("{:.{}f}", figure.value, figure.decimals);
    if (deviations.contains(figure.key))
      text += fmt::format(" ± {:.{}f}", deviations.at(figure.key), figure.decimals);
    shown.emplace_back(figure.label, text);
  }
  return shown;
}

Strings Result::warnings() const {
  constexpr size_t kMost = 20;
  Strings all;
  for (const StoredRun& run : runs) {
    for (const auto& warning : run.summary.warnings) {
      if (all.size() < kMost && !has(all, warning)) all.push_back(warning);
    }
  }
  return all;
}

std::vector<Result> results_of(const Registry& registry, StoredTree& tree, const std::string& root,
                               const std::string& edition) {
  std::vector<Result> results;
  std::map<std::string, size_t> places;
  for (StoredRun& run : std::exchange(tree.runs, {})) {
    const auto [place, is_new] = places.emplace(sameness(run), results.size());
    if (is_new) results.emplace_back();
    results[place->second].runs.push_back(std::move(run));
  }
  if (results.empty()) {
    std::string reasons;
    for (const auto& [name, reason] : tree.left_out) reasons += fmt::format("\n  {}: {}", name, reason);
    throw failure(root + " holds no run that can be reported" + reasons,
                  "give a folder with the summary.json of a complete run in it, or below it");
  }
  for (Result& result : results) complete(registry, result, edition, tree);
  std::ranges::sort(results, std::greater<>(), [](const Result& result) {
    return std::tuple(result.met_goal(), result.runs.size(), result.first().summary.ranks,
                      result.runs.back().summary.start);
  });
  return results;
}

}  // namespace feedbench

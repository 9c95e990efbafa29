#include "result.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"

namespace feedbench {
namespace {

constexpr double kRepeatWithin = 0.05;
constexpr uint64_t kTransfersNeeded = 10;

std::string sameness(const StoredRun& run) {
  // The derived rate gives away the record length of a run whose configuration is lost.
  std::string key = fmt::format(
      "{} {} {} {} {} {} {} {:.5g} {:.5g}", run.workload, run.trains(), run.met_target,
      run.clients.accelerators, run.hosts, run.files, run.samples_per_file,
      run.samples_per_second > 0 && !run.settings ? run.mib_per_second / run.samples_per_second : 0,
      run.checkpoint_gib);
  for (const auto& [name, value] : run.keys) {
    // A command that only saves has no reason to carry the settings of loads, nor the other way round.
    const bool of_one_phase = name.starts_with("reader.") || name == "checkpoint.recovery_rank_shift" ||
                              name == "checkpoint.keep_last";
    if (!is_incidental(name) && (run.trains() || !of_one_phase)) key += fmt::format("\n{}={}", name, value);
  }
  return key;
}

Spread spread_over(const std::vector<StoredRun>& runs, double StoredRun::* figure) {
  std::vector<double> values;
  values.reserve(runs.size());
  for (const StoredRun& run : runs) values.push_back(run.*figure);
  return spread_of(values);
}

std::optional<Transfers> joined(const std::vector<StoredRun>& runs,
                                std::optional<Transfers> StoredRun::* phase) {
  Transfers sum;
  for (const StoredRun& run : runs) {
    const Transfers part = (run.*phase).value_or(Transfers());
    const auto weight = static_cast<double>(part.count);
    sum = {sum.gib_per_second + (part.gib_per_second * weight), sum.seconds + (part.seconds * weight),
           sum.count + part.count};
  }
  const auto weight = static_cast<double>(sum.count);
  return sum.count == 0
             ? std::nullopt
             : std::optional(Transfers{sum.gib_per_second / weight, sum.seconds / weight, sum.count});
}

void add_checks_over_runs(Result& result) {
  auto& checks = result.rules.checks;
  if (!result.first().trains()) {
    const uint64_t saves = result.saves.value_or(Transfers()).count;
    const uint64_t loads = result.loads.value_or(Transfers()).count;
    checks.push_back({"saves and loads", std::min(saves, loads) >= kTransfersNeeded,
                      fmt::format("{} and {}, of {} each", counted(saves, "save"), counted(loads, "load"),
                                  kTransfersNeeded)});
    return;
  }
  checks.push_back({"AU target", result.first().met_target,
                    fmt::format("{:.2f}%, which {} the target", result.au.mean,
                                result.first().met_target ? "meets" : "misses")});
  checks.push_back({"runs", result.runs.size() >= result.runs_needed, result.progress()});
  double furthest = 0;
  for (const StoredRun& run : result.runs)
    furthest = std::max(furthest, std::abs((run.samples_per_second / result.samples_per_second.mean) - 1));
  if (result.runs.size() > 1)
    checks.push_back({"repeatability", furthest <= kRepeatWithin,
                      fmt::format("every run is within {:.1f}% of the mean; 5% is allowed", 100 * furthest)});
}

void complete(Result& result, std::string edition_name, StoredTree& tree) {
  // Only the layout tells that another program followed the later rules.
  const bool later_layout =
      result.first().own.empty() && config_folder_of(result.first().folder).ends_with("dlio_config");
  if (edition_name.empty()) edition_name = result.first().text("/rules/edition");
  Edition edition = find_edition(edition_name, result.first().workload);
  if (edition_name.empty() && later_layout && edition.name == "v1.0") edition = find_edition("v2.0", "");
  if (result.first().own.empty() && result.first().trains() && edition.warm_up_runs > 0 &&
      result.runs.size() > edition.runs) {
    tree.left_out.emplace_back(result.first().name, "it is the warm-up, as the first of more than 5 runs");
    result.runs.erase(result.runs.begin());
  }
  const StoredRun& first = result.first();
  result.runs_needed = first.trains() ? edition.runs : 1;
  result.rules = first.settings
                     ? assess(edition, *first.settings, first.clients)
                     : Assessment{edition.name,
                                  "none",
                                  {{"division", std::nullopt,
                                    "its configuration is missing, or is not one that feedbench reads"}}};
  for (const StoredRun& run : result.runs) {
    // The phases of a checkpoint result may differ in their settings, and the lowest division holds.
    if (run.trains() || !run.settings || result.rules.division == "none") continue;
    if (Assessment own = assess(edition, *run.settings, run.clients); own.division != "closed")
      result.rules = std::move(own);
  }
  result.au = spread_over(result.runs, &StoredRun::au_mean);
  result.samples_per_second = spread_over(result.runs, &StoredRun::samples_per_second);
  result.mib_per_second = spread_over(result.runs, &StoredRun::mib_per_second);
  result.saves = joined(result.runs, &StoredRun::saves);
  result.loads = joined(result.runs, &StoredRun::loads);
  add_checks_over_runs(result);
}

void add_transfers(Json& json, const std::optional<Transfers>& saves, const std::optional<Transfers>& loads) {
  for (const auto& [phase, part] :
       {std::pair<std::string, std::optional<Transfers>>("save", saves), {"load", loads}}) {
    if (!part) continue;
    json[phase + "_checkpoint_io_mean_GB_per_second"] = part->gib_per_second;
    json[phase + "_checkpoint_duration_mean_seconds"] = part->seconds;
    json[phase + "_checkpoint_count"] = part->count;
  }
}

}  // namespace

bool Result::counts() const {
  return rules.division != "none" &&
         std::ranges::none_of(rules.checks, [](const RuleCheck& check) { return check.passed == false; });
}

std::string Result::title() const {
  const StoredRun& run = first();
  const std::string ranks = run.accelerator().empty()
                                ? counted(run.clients.accelerators, run.trains() ? "accelerator" : "rank")
                                : fmt::format("{} {}", run.clients.accelerators, run.accelerator());
  return fmt::format("{} on {}, {}", run.model(), ranks, counted(run.hosts, "host"));
}

std::string Result::progress() const {
  if (!first().trains()) return counted(runs.size(), "run");
  if (!first().met_target)
    return fmt::format("{} of {} runs, not counted: AU misses the target", runs.size(), runs_needed);
  return fmt::format("{} of {} runs", runs.size(), runs_needed);
}

std::vector<std::pair<std::string, std::string>> Result::headline() const {
  std::vector<std::pair<std::string, std::string>> figures;
  const auto add = [&](const char* label, Spread value, int digits) {
    figures.emplace_back(label, fmt::format("{:.{}f}", value.mean, digits) +
                                    (runs.size() > 1 ? fmt::format(" ± {:.{}f}", value.stdev, digits) : ""));
  };
  if (first().trains()) {
    add("AU, %", au, 2);
    add("Samples/s", samples_per_second, 1);
    add("MiB/s", mib_per_second, 1);
  }
  if (saves) figures.emplace_back("Save, GiB/s", fmt::format("{:.2f}", saves->gib_per_second));
  if (loads) figures.emplace_back("Load, GiB/s", fmt::format("{:.2f}", loads->gib_per_second));
  if (saves || loads) figures.emplace_back("Checkpoint, GiB", fmt::format("{:.2f}", first().checkpoint_gib));
  return figures;
}

Strings Result::warnings() const {
  Strings all;
  for (const StoredRun& run : runs) {
    for (const Json& warning : run.list("/warnings")) {
      if (all.size() < 20 && !has(all, member_text(warning, ""))) all.push_back(member_text(warning, ""));
    }
  }
  return all;
}

std::vector<Result> results_of(StoredTree& tree, const std::string& root, const std::string& edition) {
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
  for (Result& result : results) complete(result, edition, tree);
  std::ranges::sort(results, std::greater<>(), [](const Result& result) {
    return std::tuple(result.first().met_target, result.runs.size(), result.first().clients.accelerators,
                      result.runs.back().start);
  });
  return results;
}

Json published_json(const Result& result) {
  const StoredRun& first = result.first();
  const Json identity{{"model", first.model()},
                      {"accelerator", first.accelerator()},
                      {"train_num_accelerators", std::to_string(first.clients.accelerators)},
                      {"num_files_train", first.files},
                      {"num_samples_per_file", first.samples_per_file}};
  Json json{{"overall", identity}, {"runs", Json::object()}};
  json["overall"]["num_benchmark_runs"] = result.runs.size();
  if (first.trains()) {
    json["overall"].update({{"train_throughput_mean_samples_per_second", result.samples_per_second.mean},
                            {"train_throughput_stdev_samples_per_second", result.samples_per_second.stdev},
                            {"train_throughput_mean_MB_per_second", result.mib_per_second.mean},
                            {"train_throughput_stdev_MB_per_second", result.mib_per_second.stdev}});
  }
  if (!first.trains()) add_transfers(json["overall"], result.saves, result.loads);
  // Appended, since looking each name up would take longer with every run.
  auto& runs = json["runs"].get_ref<Json::object_t&>();
  std::set<std::string> names;
  for (const StoredRun& run : result.runs) {
    Json entry = identity;
    if (run.trains())
      entry.update({{"train_throughput_samples_per_second", run.samples_per_second},
                    {"train_throughput_MB_per_second", run.mib_per_second}});
    if (!run.trains()) add_transfers(entry, run.saves, run.loads);
    runs.emplace_back(names.insert(run.name).second ? run.name : run.folder, std::move(entry));
  }
  return json;
}

Json result_json(const Result& result) {
  Json checks = Json::array();
  for (const RuleCheck& check : result.rules.checks)
    checks.push_back({{"name", check.name}, {"passed", or_unknown(check.passed)}, {"detail", check.detail}});
  Json json{{"title", result.title()},
            {"met_au_target", result.first().met_target},
            {"runs_needed", result.runs_needed},
            {"edition", result.rules.edition},
            {"division", result.rules.division},
            {"counts", result.counts()},
            {"checks", checks},
            {"warnings", result.warnings()}};
  if (result.first().trains()) json["train_au_mean_percentage"] = result.au.mean;
  json.update(published_json(result));
  return json;
}

}  // namespace feedbench

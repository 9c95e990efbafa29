// The command `compare`: reads each system's results, and sets them against those of the first.

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "compare_output.hpp"
#include "gating.hpp"
#include "report/html.hpp"
#include "report/limits.hpp"
#include "report/publish.hpp"
#include "report/report.hpp"

namespace feedbench {
namespace {

/// The result of `measured`, followed by those of its partners in the other folders, as far as they have one.
std::vector<Result> results_of_partners(const ComparedResult& measured,
                                        const std::vector<Contrast>& contrasts) {
  if (!measured.result) return {};
  std::vector<Result> results{*measured.result};
  for (const Contrast& contrast : contrasts) {
    const auto pair = std::ranges::find(contrast.pairs, &measured, &ContrastPair::first);
    if (pair == contrast.pairs.end()) continue;
    if (const auto& result = pair->own->result) results.push_back(*result);
  }
  return results;
}

std::vector<Result> choose_systems(const std::vector<ComparedFolder>& folders,
                                   const std::vector<Contrast>& contrasts) {
  for (const ComparedResult& measured : folders.front().measured) {
    std::vector<Result> results = results_of_partners(measured, contrasts);
    if (results.size() == folders.size()) return results;
  }
  std::vector<Result> leading;
  for (const ComparedFolder& folder : folders) {
    if (!folder.leading) return {};
    leading.push_back(*folder.leading);
  }
  return leading;
}

void check_same_work(Comparison& comparison) {
  RunPointers first_runs;
  for (const Result& result : comparison.systems) first_runs.push_back(&result.first());
  Strings names = work_differences(first_runs);
  for (const Contrast& contrast : comparison.contrasts) {
    for (const ContrastPair& pair : contrast.pairs) {
      for (const auto& name : pair.unequal_work) {
        if (!has(names, name)) names.push_back(name);
      }
    }
  }
  comparison.same_work = names.empty();
  if (!comparison.same_work)
    comparison.warnings.push_back("these systems did not do the same work: they differ in " +
                                  join(names, ", "));
}

/// Adds what differs within the pairs of the folder with that number, unless `differences` has it already.
void add_further_differences(const Registry& registry, Comparison& comparison, size_t folder) {
  const auto is_shown = [&](const SettingDifference& difference) {
    const auto shown = std::ranges::find(comparison.differences, difference.name, &SettingDifference::name);
    return shown != comparison.differences.end() &&
           shown->effective.front() == difference.effective.front() &&
           shown->effective[folder] == difference.effective.back();
  };
  for (const ContrastPair& pair : comparison.contrasts[folder - 1].pairs) {
    const auto& first = pair.first->result;
    const auto& own = pair.own->result;
    if (!first || !own) continue;
    for (const SettingDifference& difference : setting_differences(registry, {*first, *own})) {
      if (is_shown(difference)) continue;
      comparison.further_differences.push_back(
          fmt::format("In {}, {} differs in {} ({}, not {}).", pair.first->title, comparison.folders[folder],
                      difference.name, difference.effective.back(), difference.effective.front()));
    }
  }
}

Comparison compare_folders(const Registry& registry, const std::vector<ComparedFolder>& folders) {
  Comparison comparison;
  for (const ComparedFolder& folder : folders) {
    comparison.folders.push_back(folder.name);
    std::ranges::copy(folder.warnings, std::back_inserter(comparison.warnings));
    for (const ComparedResult& measured : folder.measured) {
      if (measured.search)
        comparison.searches[measured.workload].emplace_back(folder.name, &*measured.search);
    }
    if (&folder != &folders.front())
      comparison.contrasts.push_back(contrast_folders(folders.front(), folder));
  }
  comparison.systems = choose_systems(folders, comparison.contrasts);
  check_same_work(comparison);
  comparison.differences = setting_differences(registry, comparison.systems);
  for (size_t folder = 1; folder < folders.size(); ++folder)
    add_further_differences(registry, comparison, folder);
  return comparison;
}

/// What a folder's searches for the most accelerators have found.
std::vector<Feeding> feedings_of(const ComparedFolder& folder) {
  std::vector<Feeding> feedings;
  for (const ComparedResult& measured : folder.measured) {
    if (!measured.search || measured.search->goal.load.noun != "accelerator") continue;
    const SearchRecord& search = *measured.search;
    Feeding feeding{.workload = search.workload};
    if (search.maximum) {
      feeding.maximum = search.maximum->load;
      feeding.passed = search.maximum->load;
      feeding.too_many = lowest_failure_above_maximum(search).value_or(0);
      feeding.is_storage_limit =
          found_limit(search) && owner_of_limit(search.maximum->limited_by) == LimitOwner::kStorage;
      feeding.may_be_cached = !search.confirmations.empty() && search.confirmations.back().cached;
    }
    feedings.push_back(std::move(feeding));
  }
  return feedings;
}

Need judge_need(const std::vector<ComparedFolder>& folders, uint64_t accelerators) {
  if (std::ranges::all_of(folders,
                          [](const ComparedFolder& folder) { return feedings_of(folder).empty(); })) {
    throw usage_error(
        "--need asks how many accelerators each system feeds, and no folder has a search for that",
        "measure each with `feedbench suite` or `feedbench find-max`");
  }
  Need need{.accelerators = accelerators};
  for (const ComparedFolder& folder : folders) need.judge(folder.name, feedings_of(folder));
  return need;
}

}  // namespace

Printed write_comparison(const Registry& registry, const Strings& folders, const std::string& output_folder,
                         const Questions& questions) {
  std::vector<ComparedFolder> compared;
  for (const auto& folder : folders) compared.push_back(read_compared_folder(registry, folder));
  Comparison comparison = compare_folders(registry, compared);
  std::optional<Error> error;
  if (questions.need) comparison.need = judge_need(compared, *questions.need);
  if (const auto& fail_below = questions.fail_below) {
    std::ranges::copy(warnings_of_toothless_gate(folders, *fail_below),
                      std::back_inserter(comparison.warnings));
    const Gate gate = apply_gate(comparison.contrasts, *fail_below);
    std::ranges::copy(gate.warnings, std::back_inserter(comparison.warnings));
    error = gate.error();
    comparison.gate = gate;
  }
  const std::string path = join_path(output_folder, kComparisonPage);
  make_folders(output_folder);
  publish_report_file(path, comparison_page(comparison), html::kSignature);
  return {.text = comparison_text(comparison) + fmt::format("Wrote {}\n", path),
          .json = comparison_json(comparison),
          .warnings = comparison.warnings,
          .error = error};
}

}  // namespace feedbench

// The words in which reports and comparisons describe a result.

#include "report/result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "bench/ceiling.hpp"

namespace feedbench {

std::string label_of(const Figure& figure) {
  const std::string& label = figure.label.empty() ? figure.unit : figure.label;
  return figure.origin == Figure::Origin::kDerived ? label + ", derived" : label;
}

bool Result::meets_rules() const {
  return rules.division != DivisionName::kNone &&
         std::ranges::none_of(rules.checks, [](const RuleCheck& check) { return check.passed == false; });
}

std::string Result::title() const {
  const StoredRun& run = first();
  const std::string ranks = run.accelerator().empty()
                                ? counted(run.summary.ranks, run.kind->rank_noun)
                                : fmt::format("{} {}", run.summary.ranks, run.accelerator());
  std::string text =
      fmt::format("{} on {}, {}{}", run.model(), ranks, counted(run.summary.host_count, "host"),
                  run.is_flat_out() ? ", flat out" : "");
  const auto load = run.keys.find(run.summary.goal.value_or(Goal()).load.key);
  if (load != run.keys.end()) text += fmt::format(", {}={}", load->first, load->second);
  return text;
}

std::string Result::describe_goal() const {
  return first().summary.goal.value_or(Goal()).standing(met_goal(), figures, "the target");
}

std::string Result::describe_runs() const {
  std::string text = counted(runs.size(), "run");
  if (first().is_from_search()) {
    text += " of a search";
  } else if (rules.claimed && runs_needed && met_goal()) {
    if (longest_streak == runs.size()) {
      text = fmt::format("{} of {} runs", runs.size(), *runs_needed);
    } else {
      text += fmt::format(", but only {} of {} in a row", longest_streak, *runs_needed);
    }
  }
  const auto& goal = first().summary.goal;
  if (goal && !met_goal())
    text += fmt::format(", {}{} {}", rules.claimed ? "not counted: " : "", goal->label, describe_goal());
  return text;
}

std::string Result::describe_rules() const {
  if (!meets_rules()) return fmt::format("Does not meet the {} rules", rules.edition);
  return fmt::format("Meets the {} rules, in the {} division", rules.edition, rules.division.spelling);
}

Strings Result::failed_checks() const {
  Strings failed;
  for (const RuleCheck& check : rules.checks) {
    const bool is_missing_division = check.name == "division" && rules.division == DivisionName::kNone;
    if (check.passed == false || is_missing_division)
      failed.push_back(fmt::format("{}: {}", check.name, check.detail));
  }
  return failed;
}

std::vector<Headline> Result::headline() const {
  std::vector<Headline> shown;
  for (const Figure& figure : figures) {
    // A run without a goal only measures throughput, and its AU means nothing.
    const bool is_au_of_throughput_test = figure.key == kAuFigure && !first().summary.goal;
    if (figure.label.empty() || is_au_of_throughput_test) continue;
    std::string text = fmt::format("{:.{}f}", figure.value, figure.decimals);
    if (deviations.contains(figure.key))
      text += fmt::format(" ± {:.{}f}", deviations.at(figure.key), figure.decimals);
    shown.push_back({.key = figure.key, .label = label_of(figure), .text = text});
  }
  std::ranges::stable_partition(shown, [](const Headline& figure) {
    return has({kCeilingRateFigure, kCeilingAcceleratorsFigure, kIdleLatencyFigure}, figure.key);
  });
  return shown;
}

Strings Result::warnings() const {
  constexpr size_t kMostWarnings = 20;
  Strings all;
  for (const StoredRun& run : runs) {
    for (const auto& warning : run.summary.warnings) {
      if (all.size() < kMostWarnings && !has(all, warning)) all.push_back(warning);
    }
  }
  return all;
}

std::string sort_of_warning(std::string warning) {
  std::erase_if(warning, [](unsigned char c) { return std::isdigit(c) != 0; });
  return warning;
}

Strings condensed_warnings(std::span<const Result> results) {
  const size_t most_lines = 20 * results.size();
  std::vector<std::reference_wrapper<const StoredRun>> runs;
  for (const Result& result : results) runs.insert(runs.end(), result.runs.begin(), result.runs.end());
  struct Sort {
    std::string without_digits;
    std::string first_warning;
    Strings runs;
  };
  std::vector<Sort> sorts;
  for (const StoredRun& run : runs) {
    for (const std::string& warning : run.summary.warnings) {
      const std::string without_digits = sort_of_warning(warning);
      // Two warnings of one run are about different things, such as two hosts.
      const auto same = std::ranges::find_if(sorts, [&](const Sort& sort) {
        return sort.without_digits == without_digits && sort.runs.back() != run.name;
      });
      if (same != sorts.end()) {
        same->runs.push_back(run.name);
      } else if (sorts.size() < most_lines) {
        sorts.push_back({.without_digits = without_digits, .first_warning = warning, .runs = {run.name}});
      }
    }
  }
  Strings lines;
  for (const Sort& sort : sorts) {
    std::string line = sort.first_warning;
    if (sort.runs.size() > 1) {
      line += fmt::format(" (in {}, and the like in {})", sort.runs.front(),
                          counted(sort.runs.size() - 1, "more run"));
    } else if (runs.size() > 1) {
      line += fmt::format(" (in {})", sort.runs.front());
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

Strings describe_remarks(const StoredTree& tree) {
  Strings sentences;
  for (const auto& [name, reason] : tree.left_out) {
    if (reason != kWarmUpReason) sentences.push_back(fmt::format("{} is left out: {}", name, reason));
  }
  // The runs of one result follow each other, and share one sentence.
  Strings names;
  for (size_t i = 0; i < tree.set_apart.size(); ++i) {
    const auto& [name, reason] = tree.set_apart[i];
    names.push_back(name);
    const bool next_has_same_reason = i + 1 < tree.set_apart.size() && tree.set_apart[i + 1].reason == reason;
    if (next_has_same_reason) continue;
    sentences.push_back(fmt::format("{}{} is set apart {}", names.size() > 1 ? "each of " : "",
                                    listed(names, "and"), reason));
    names.clear();
  }
  return sentences;
}

}  // namespace feedbench

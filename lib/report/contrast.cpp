#include "contrast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "comparison.hpp"

namespace feedbench {
namespace {

using Finding = ContrastRow::Finding;

Finding finding_of(const std::optional<Ratio>& ratio) {
  if (!ratio) return Finding::kNoRatio;
  if (!ratio->spread) return Finding::kSpreadUnknown;
  if (!ratio->is_beyond_spread()) return Finding::kWithinSpread;
  return ratio->value < 1 ? Finding::kWorse : Finding::kBetter;
}

/// Whether a search has shown that its system does not carry that load, which is above its maximum.
bool has_failed_by(const SearchRecord& search, double load) {
  const auto is_such_failure = [&](const SearchRun& run) {
    return !run.passed && static_cast<double>(run.load) <= load &&
           run.load > search.maximum.value_or(Maximum()).load;
  };
  return found_limit(search) && (std::ranges::any_of(search.trials, is_such_failure) ||
                                 std::ranges::any_of(search.confirmations, is_such_failure));
}

/// A full run has confirmed each maximum, so any difference counts, if the lower search has failed by then.
void judge_maxima(ContrastRow& row, const SearchRecord& first, const SearchRecord& own) {
  const bool own_is_lower = row.own.mean() < row.first.mean();
  if (row.own.mean() == row.first.mean()) {
    row.finding = Finding::kBothCarried;
  } else if (!has_failed_by(own_is_lower ? own : first, std::max(row.own.mean(), row.first.mean()))) {
    row.finding = Finding::kCapped;
  } else if (row.ratio) {
    row.ratio->spread = 0;
    row.finding = finding_of(row.ratio);
  }
}

ContrastRow contrast_figure(const Measure& first, const Measure* own, const ContrastPair& pair) {
  ContrastRow row{.first = first, .finding = Finding::kMissing};
  if (own != nullptr) {
    row.own = *own;
    row.ratio = ratio_to_first(*own, first);
    row.finding = finding_of(row.ratio);
    const auto& first_search = pair.first->search;
    const auto& own_search = pair.own->search;
    if (first.key == kMaximumFigure && first_search && own_search)
      judge_maxima(row, *first_search, *own_search);
    if (first.role == Measure::Role::kUnderLoad && pair.first->is_carried() && pair.own->is_carried())
      row.finding = Finding::kBothCarried;
  }
  const bool shows_storage = first.role == Measure::Role::kLimit || first.role == Measure::Role::kUnderLoad;
  row.is_gated = shows_storage && row.finding != Finding::kBothCarried && pair.unequal_work.empty();
  return row;
}

Strings unequal_work_of(const ComparedResult& first, const ComparedResult& own) {
  if (!first.runs.empty() && !own.runs.empty())
    return work_differences({&first.runs.front(), &own.runs.front()});
  const bool one_is_simulated =
      first.search && own.search && first.search->simulated != own.search->simulated;
  return one_is_simulated ? Strings{"simulated storage"} : Strings();
}

ContrastPair contrast_pair(const ComparedResult& first, const ComparedResult& own) {
  ContrastPair pair{.first = &first, .own = &own, .unequal_work = unequal_work_of(first, own)};
  Measures first_measures;
  Measures own_measures;
  if (first.search && own.search) {
    first_measures = measures_of(*first.search);
    own_measures = measures_of(*own.search);
  } else {
    const std::string rate_key = shared_rate_key({&first.runs.front(), &own.runs.front()});
    first_measures = measures_of(pointers_to(first.runs), rate_key);
    own_measures = measures_of(pointers_to(own.runs), rate_key);
  }
  for (const Measure& measure : first_measures)
    pair.rows.push_back(contrast_figure(measure, find_measure(own_measures, measure.key), pair));
  return pair;
}

/// "Lower by 8.0%" or "6.00 times as long".
std::string describe_difference(const ContrastRow& row) {
  const double factor = row.own.mean() / row.first.mean();
  if (row.first.is_latency) return fmt::format("{:.2f} times as long", factor);
  return fmt::format("{} by {:.1f}%", factor < 1 ? "Lower" : "Higher", 100 * std::abs(factor - 1));
}

/// The gated rows with that finding, in words.
Strings describe_gated(const Contrast& contrast, Finding finding) {
  Strings found;
  for (const ContrastPair& pair : contrast.pairs) {
    for (const ContrastRow& row : pair.rows) {
      if (row.is_gated && row.finding == finding) found.push_back(pair.describe(row));
    }
  }
  return found;
}

/// A sentence, with a blank after it, for each ceiling of a search. It has no spread, but is a hint.
std::string describe_single_ceilings(const Contrast& contrast) {
  std::string sentences;
  for (const ContrastPair& pair : contrast.pairs) {
    for (const ContrastRow& row : pair.rows) {
      if (pair.own->search && row.first.key == kCeilingRateFigure && row.ratio)
        sentences += fmt::format("Measured once each, the ratio is {:.3f} in {}. ", row.ratio->value,
                                 pair.describe(row));
    }
  }
  return sentences;
}

/// The command whose results would tell a system from this one.
const char* telling_command(const ComparedFolder& folder) {
  const bool has_own_limit = folder.leading && !folder.leading->first().kind->runs_flat_out;
  return has_own_limit ? "the same command with `--runs 3`" : "`feedbench run --flat-out --runs 3`";
}

}  // namespace

std::string_view name_of(ContrastRow::Finding finding) {
  constexpr std::array kNames{"worse",        "better", "within_spread", "spread_unknown",
                              "both_carried", "capped", "missing",       "no_ratio"};
  return kNames.at(static_cast<size_t>(finding));
}

std::optional<Ratio> ratio_to_first(const Measure& own, const Measure& first) {
  const Measure& dividend = first.is_latency ? first : own;
  const Measure& divisor = first.is_latency ? own : first;
  return ratio_of(dividend.values, divisor.values, first.least_spread(divisor.mean()));
}

bool ContrastRow::is_settled() const {
  return finding == Finding::kWorse || finding == Finding::kBetter || finding == Finding::kWithinSpread;
}

std::string ContrastRow::conclusion() const {
  const bool is_maximum = first.key == kMaximumFigure;
  if (finding == Finding::kMissing) return "Only the first has this figure.";
  if (finding == Finding::kBothCarried) return "Both carried this load, which tests neither.";
  if (finding == Finding::kCapped)
    return "The search with the lower answer ended at its cap, or went in larger steps.";
  if (finding == Finding::kNoRatio || first.mean() == 0) return "A figure of 0 gives no ratio.";
  if (finding == Finding::kWithinSpread) return "No difference beyond the spread.";
  if (finding == Finding::kSpreadUnknown) return describe_difference(*this) + ", which may be chance.";
  return describe_difference(*this) + (is_maximum ? "." : ", beyond the spread.");
}

std::string ContrastPair::describe(const ContrastRow& row) const {
  return fmt::format("{} ({} against {} in {})", row.first.label, row.first.show(row.own.mean()),
                     row.first.show(row.first.mean()), first->title);
}

bool ContrastPair::is_carried_by_both() const {
  return std::ranges::find(rows, Finding::kBothCarried, &ContrastRow::finding) != rows.end();
}

std::string Contrast::explain_no_conclusion() const {
  if (pairs.empty()) return "no workload was run at the same load on both";
  if (!describe_gated(*this, Finding::kSpreadUnknown).empty()) return "a single run has no spread";
  if (std::ranges::none_of(pairs, [](const ContrastPair& pair) { return pair.unequal_work.empty(); }))
    return "the work was not the same";
  if (std::ranges::any_of(pairs, &ContrastPair::is_carried_by_both))
    return "a load that both carried tests neither";
  return "no figure of both shows a limit of the storage";
}

std::string Contrast::conclusion() const {
  const Strings worse = describe_gated(*this, Finding::kWorse);
  const Strings better = describe_gated(*this, Finding::kBetter);
  Strings sentences;
  if (!worse.empty())
    sentences.push_back(
        fmt::format("{} is worse than {} in {}.", own->name, first->name, listed(worse, "and")));
  if (!better.empty())
    sentences.push_back(
        fmt::format("{} is better than {} in {}.", own->name, first->name, listed(better, "and")));
  if (sentences.empty()) {
    if (describe_gated(*this, Finding::kWithinSpread).empty()) {
      return fmt::format("Nothing tells {} from {}: {}. {}Use {} on each.", own->name, first->name,
                         explain_no_conclusion(), describe_single_ceilings(*this), telling_command(*first));
    }
    sentences.push_back(fmt::format("{} does not differ from {} beyond the spread.", own->name, first->name));
  }
  const size_t unsettled = describe_gated(*this, Finding::kSpreadUnknown).size();
  if (unsettled > 0)
    sentences.push_back(fmt::format("That leaves out {} without a spread.", counted(unsettled, "figure")));
  if (!lacking.empty())
    sentences.push_back(fmt::format("It lacks {} of {}.", counted(lacking.size(), "result"), first->name));
  return join(sentences, " ");
}

Contrast contrast_folders(const ComparedFolder& first, const ComparedFolder& own) {
  Contrast contrast{.first = &first, .own = &own};
  const std::vector<const ComparedResult*> partners = find_partners(first, own);
  for (size_t i = 0; i < partners.size(); ++i) {
    if (partners[i] == nullptr) {
      contrast.lacking.push_back(&first.measured[i]);
    } else {
      contrast.pairs.push_back(contrast_pair(first.measured[i], *partners[i]));
    }
  }
  for (const ComparedResult& measured : own.measured) {
    if (std::ranges::find(partners, &measured) == partners.end()) contrast.extra.push_back(&measured);
  }
  return contrast;
}

}  // namespace feedbench

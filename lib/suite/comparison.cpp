#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "comparison_gate.hpp"
#include "comparison_need.hpp"
#include "wording.hpp"

namespace feedbench {
namespace {

using RowFinding = SuiteRow::Finding;

/// A throughput that the clients have set moves with whatever else they do, by up to this factor.
constexpr double kFactorOfClients = 1.7;

/// Runs in a row agree more closely than those of two suites do, and the more so the shorter they are.
double least_spread_of(const PartRecord& one, const PartRecord& other) {
  constexpr double kShortRunSeconds = 10;
  return std::min(one.run_seconds, other.run_seconds) < kShortRunSeconds ? 0.1 : 0.03;
}

/// The keys whose values differ between the two parts.
Strings differing_keys(const PartRecord& one, const PartRecord& other) {
  std::vector<Facts::value_type> differing;
  std::ranges::set_symmetric_difference(one.settings, other.settings, std::back_inserter(differing));
  std::set<std::string> keys;
  for (const auto& [key, value] : differing) keys.insert(key);
  return {keys.begin(), keys.end()};
}

/// Whether the faster part owes most of its lead to a boost that the slower one could not be tried with.
bool leads_by_boost(const PartRecord& faster, const PartRecord& slower, double lead) {
  if (!slower.is_unfilled || slower.rate_by_boost.empty()) return false;
  const auto& [last_boost, last_rate] = *slower.rate_by_boost.rbegin();
  if (faster.rate_by_boost.upper_bound(last_boost) == faster.rate_by_boost.end()) return false;
  // A rate does not fall with more in flight, and at most rises in proportion.
  double least_at_last_boost = 0;
  for (const auto& [boost, rate] : faster.rate_by_boost) {
    const double share = std::min(1.0, static_cast<double>(last_boost) / static_cast<double>(boost));
    least_at_last_boost = std::max(least_at_last_boost, share * rate);
  }
  return least_at_last_boost < std::sqrt(lead) * last_rate;
}

RowFinding finding_of(const SuiteRow& row) {
  const Ratio& ratio = row.ratio;
  if (!unequal_work_of(*row.first_part, *row.own_part).empty()) return RowFinding::kUnequalWork;
  const bool is_own_faster = ratio.value > 1;
  const double lead = is_own_faster ? ratio.value : 1 / ratio.value;
  const RateSeries& lower = is_own_faster ? *row.first : *row.own;
  if (lower.is_set_by_clients() && lead < kFactorOfClients) return RowFinding::kHeldBack;
  if (!ratio.spread) return RowFinding::kSpreadUnknown;
  if (!ratio.is_beyond_spread()) return RowFinding::kWithinSpread;
  const PartRecord& faster = is_own_faster ? *row.own_part : *row.first_part;
  const PartRecord& slower = is_own_faster ? *row.first_part : *row.own_part;
  if (leads_by_boost(faster, slower, lead)) return RowFinding::kUnfilled;
  return is_own_faster ? RowFinding::kBetter : RowFinding::kWorse;
}

/// A row for each rate of each part that is complete in both.
std::vector<SuiteRow> rows_between(const ComparedSuite& first, const ComparedSuite& own) {
  std::vector<SuiteRow> rows;
  for (const PartRecord& first_part : first.record.parts) {
    const PartRecord* own_part = own.find_part(first_part.name);
    if (own_part == nullptr) continue;
    for (const RateSeries& first_rate : first_part.rates) {
      const auto own_rate = std::ranges::find(own_part->rates, first_rate.key, &RateSeries::key);
      if (own_rate == own_part->rates.end()) continue;
      // As a share of the higher rate, so that the order of the folders decides nothing.
      const double least_spread =
          least_spread_of(first_part, *own_part) * std::max(1.0, own_rate->mean() / first_rate.mean());
      const Ratio ratio = ratio_of(own_rate->values, first_rate.values, least_spread).value_or(Ratio());

      SuiteRow row{.system = &own,
                   .first_part = &first_part,
                   .own_part = own_part,
                   .first = &first_rate,
                   .own = &*own_rate,
                   .ratio = ratio};
      row.finding = finding_of(row);
      rows.push_back(row);
    }
  }
  return rows;
}

/// With no more digits than a reader can use.
std::string format_factor(double factor) {
  if (factor < 1.1) return fmt::format("{:.2f}", factor);
  return fmt::format("{:.{}f}", factor, factor < 10 ? 1 : 0);
}

/// The rows in which one of two systems is the faster.
struct Lead {
  Strings titles;
  std::vector<double> factors;  ///< Each above 1.

  static Lead of(const std::vector<SuiteRow>& rows, RowFinding finding) {
    Lead lead;
    for (const SuiteRow& row : rows) {
      if (row.finding != finding) continue;
      lead.titles.push_back(row.title());
      lead.factors.push_back(std::max(row.ratio.value, 1 / row.ratio.value));
    }
    return lead;
  }

  /// "2.0 times" or "1.4 to 2.0 times". There must be a row.
  [[nodiscard]] std::string describe_factors() const {
    const auto [least, most] = std::ranges::minmax(factors);
    const std::string lowest = format_factor(least);
    const std::string highest = format_factor(most);
    return lowest == highest ? lowest + " times" : fmt::format("{} to {} times", lowest, highest);
  }
};

/// Whether a row that is not judged, for lack of a spread, speaks clearly against that finding.
bool is_in_doubt(const std::vector<SuiteRow>& rows, RowFinding finding) {
  return std::ranges::any_of(rows, [&](const SuiteRow& row) {
    const double ratio = finding == RowFinding::kBetter ? row.ratio.value : 1 / row.ratio.value;
    return row.finding == RowFinding::kSpreadUnknown && ratio < kClearLoss;
  });
}

std::string conclude_without_lead(const ComparedSuite& first, const ComparedSuite& own,
                                  const std::vector<SuiteRow>& rows) {
  const Strings close = Lead::of(rows, RowFinding::kWithinSpread).titles;
  if (close.empty())
    return fmt::format("Nothing that {} and {} have measured can be judged.", first.name, own.name);
  if (is_in_doubt(rows, RowFinding::kBetter) || is_in_doubt(rows, RowFinding::kWorse)) {
    return fmt::format(
        "It is open which of {} and {} is faster. They differ clearly only where there was only one run.",
        first.name, own.name);
  }
  return fmt::format(
      "Neither {} nor {} is shown to be faster: {}they differ by no more than their own runs do.", first.name,
      own.name, close.size() < rows.size() ? "where that could be judged, " : "");
}

std::string conclude_pair(const ComparedSuite& first, const ComparedSuite& own,
                          const std::vector<SuiteRow>& rows) {
  const Lead better = Lead::of(rows, RowFinding::kBetter);
  const Lead worse = Lead::of(rows, RowFinding::kWorse);
  const Strings close = Lead::of(rows, RowFinding::kWithinSpread).titles;
  if (better.titles.empty() && worse.titles.empty()) return conclude_without_lead(first, own, rows);
  if (!better.titles.empty() && !worse.titles.empty()) {
    return fmt::format("It depends on the work. {} is faster in {} ({} as fast), and {} in {} ({}).",
                       own.name, listed(better.titles, "and"), better.describe_factors(), first.name,
                       listed(worse.titles, "and"), worse.describe_factors());
  }
  const bool is_own_faster = worse.titles.empty();
  const Lead& lead = is_own_faster ? better : worse;
  if (is_in_doubt(rows, is_own_faster ? RowFinding::kBetter : RowFinding::kWorse)) {
    return fmt::format(
        "It is open which of {} and {} is faster. {} leads in {}, but trails where there was only one run.",
        first.name, own.name, is_own_faster ? own.name : first.name, listed(lead.titles, "and"));
  }
  std::string where = fmt::format("in {} of {} measurements", lead.titles.size(), rows.size());
  if (close.empty()) {
    where = fmt::format("in all {} measurements{}", lead.titles.size(),
                        lead.titles.size() < rows.size() ? " that could be judged" : "");
  }
  if (lead.titles.size() == 1) where = "in " + lead.titles.front();
  return fmt::format("{} is faster than {}: {} as fast {}{}.", is_own_faster ? own.name : first.name,
                     is_own_faster ? first.name : own.name, lead.describe_factors(), where,
                     close.empty() ? "" : ", and about as fast in " + listed(close, "and"));
}

const ComparedSuite* find_fastest(std::span<const ComparedSuite> systems) {
  const auto beats = [](const ComparedSuite& one, const ComparedSuite& other) {
    const std::vector<SuiteRow> rows = rows_between(other, one);
    return std::ranges::count(rows, RowFinding::kBetter, &SuiteRow::finding) > 0 &&
           std::ranges::count(rows, RowFinding::kWorse, &SuiteRow::finding) == 0 &&
           !is_in_doubt(rows, RowFinding::kBetter);
  };
  for (const ComparedSuite& system : systems) {
    const auto is_beaten = [&](const ComparedSuite& other) {
      return &other == &system || beats(system, other);
    };
    if (std::ranges::all_of(systems, is_beaten)) return &system;
  }
  return nullptr;
}

/// Sentences on the parts that a system lacks, and on those in which its clients held it back.
void add_reservations(Strings& sentences, const ComparedSuite& system, const Strings& part_names) {
  Strings missing;
  Strings by_clients;
  for (const std::string& name : part_names) {
    const PartRecord* part = system.find_part(name);
    if (part == nullptr || !part->is_complete()) {
      missing.push_back(name);
    } else if (std::ranges::any_of(part->rates, &RateSeries::is_set_by_clients)) {
      by_clients.push_back(name);
    }
  }
  if (!missing.empty()) sentences.push_back(fmt::format("{} lacks {}.", system.name, listed(missing, "and")));
  if (by_clients.empty()) return;
  const std::string where =
      by_clients.size() > 2 ? counted(by_clients.size(), "part") : listed(by_clients, "and");
  sentences.push_back(fmt::format("The clients held {} back in {}.", system.name, where));
}

/// Sentences on what may make the conclusion wrong.
Strings reservations_of(const SuiteComparison& comparison) {
  Strings sentences;
  Strings unstated;
  for (const ComparedSuite& system : comparison.systems) {
    add_reservations(sentences, system, comparison.part_names);
    const auto is_cached = [&](const PartRecord& part) {
      return part.is_complete() && may_be_cached(system.record, part);
    };
    if (std::ranges::any_of(system.record.parts, is_cached)) {
      sentences.push_back(
          fmt::format("The figures of {} may be too high, since a cache may have served it.", system.name));
    } else if (!system.record.storage_cache_bytes) {
      unstated.push_back(system.name);
    }
  }
  if (!unstated.empty()) {
    sentences.push_back(fmt::format(
        "No cache size was stated for {}, so the figures may be those of a cache.", listed(unstated, "or")));
  }
  return sentences;
}

Strings titles_not_judged(const std::vector<SuiteRow>& rows) {
  Strings titles;
  for (const SuiteRow& row : rows) {
    if (!row.is_judged() && !has(titles, row.title())) titles.push_back(row.title());
  }
  return titles;
}

std::string describe_form(const PartRecord& part) {
  return part.shortcut.empty() ? "the real workload's form" : part.shortcut;
}

std::string describe_value(const PartRecord& part, const std::string& key) {
  return part.settings.contains(key) ? part.settings.at(key) : "the default";
}

void note_differences(SuiteComparison& comparison, const ComparedSuite& first, const ComparedSuite& own) {
  if (first.record.hosts.size() != own.record.hosts.size()) {
    comparison.warnings.push_back(fmt::format("{} was measured from {}, and {} from {}", first.name,
                                              counted(first.record.hosts.size(), "client"), own.name,
                                              own.record.hosts.size()));
  }
  for (const PartRecord& first_part : first.record.parts) {
    const PartRecord* own_part = own.find_part(first_part.name);
    if (own_part == nullptr) continue;
    const Strings unequal = unequal_work_of(first_part, *own_part);
    if (!unequal.empty()) {
      comparison.warnings.push_back(fmt::format("{} and {} did not do the same work in {}: they differ in {}",
                                                first.name, own.name, first_part.name, join(unequal, ", ")));
    }
    if (first_part.is_complete() && own_part->is_complete() && first_part.shortcut != own_part->shortcut) {
      comparison.differences.push_back(fmt::format("In {}, {} had {}; {} had {}.", first_part.name,
                                                   first.name, describe_form(first_part), own.name,
                                                   describe_form(*own_part)));
    }
    for (const std::string& key : differing_keys(first_part, *own_part)) {
      const std::string sentence =
          fmt::format("In {}, {} is {} for {}, and {} for {}.", first_part.name, key,
                      describe_value(first_part, key), first.name, describe_value(*own_part, key), own.name);
      if (!has(unequal, key) && !has(comparison.differences, sentence))
        comparison.differences.push_back(sentence);
    }
  }
}

}  // namespace

Strings unequal_work_of(const PartRecord& one, const PartRecord& other) {
  Strings keys = differing_keys(one, other);
  std::erase_if(keys, [](const std::string& key) { return !is_work_key(key); });
  if (one.kind != other.kind) keys.insert(keys.begin(), "kind");
  return keys;
}

const PartRecord* ComparedSuite::find_part(const std::string& part_name) const {
  const auto found = std::ranges::find(record.parts, part_name, &PartRecord::name);
  return found == record.parts.end() ? nullptr : &*found;
}

std::string SuiteRow::title() const {
  return first_part->rates.size() > 1 ? fmt::format("{} ({})", first_part->name, first->label)
                                      : first_part->name;
}

std::string SuiteComparison::describe(const SuiteRow& row) const {
  switch (row.finding) {
    case RowFinding::kBetter:
      return fmt::format("{} is {} times as fast", row.system->name, format_factor(row.ratio.value));
    case RowFinding::kWorse:
      return fmt::format("{} is {} times as fast", systems.front().name, format_factor(1 / row.ratio.value));
    case RowFinding::kWithinSpread:
      return "too close to call";
    case RowFinding::kSpreadUnknown:
      return "not judged: one side had only one run";
    case RowFinding::kHeldBack:
      return "not judged: the clients set the limit";
    case RowFinding::kUnfilled:
      return "not judged: one side was tried with less in flight";
    case RowFinding::kUnequalWork:
      break;
  }
  return "not judged: the work differs";
}

SuiteComparison compare_suites(std::span<const ComparedSuite> systems, const Questions& questions) {
  SuiteComparison comparison{.systems = systems, .fastest = find_fastest(systems)};
  for (const ComparedSuite& system : systems) {
    for (const PartRecord& part : system.record.parts) {
      if (!has(comparison.part_names, part.name)) comparison.part_names.push_back(part.name);
    }
  }
  if (systems.size() > 2) {
    comparison.conclusion.push_back(
        comparison.fastest == nullptr
            ? "No system is faster than each of the others."
            : fmt::format("{} is the fastest of the {}.", comparison.fastest->name, systems.size()));
  }

  Gate gate{.threshold = questions.fail_below.value_or(0)};
  const ComparedSuite& first = systems.front();
  for (const ComparedSuite& own : systems.subspan(1)) {
    const std::vector<SuiteRow> rows = rows_between(first, own);
    comparison.rows.insert(comparison.rows.end(), rows.begin(), rows.end());
    comparison.conclusion.push_back(conclude_pair(first, own, rows));
    note_differences(comparison, first, own);
    gate_system(gate, first, own, rows);
  }
  Strings reservations = reservations_of(comparison);
  const Strings unjudged = titles_not_judged(comparison.rows);
  if (!unjudged.empty()) reservations.push_back(fmt::format("Not judged: {}.", listed(unjudged, "and")));
  if (!reservations.empty()) comparison.conclusion.push_back(join(reservations, " "));
  if (questions.need) comparison.need = judge_need(systems, *questions.need);
  if (questions.fail_below) {
    comparison.warnings.insert(comparison.warnings.end(), gate.warnings.begin(), gate.warnings.end());
    comparison.gate = gate;
  }
  return comparison;
}

}  // namespace feedbench

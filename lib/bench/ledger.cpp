#include "bench/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/disturbance.hpp"

namespace feedbench {
namespace {

/// A phase that delivers less than this share of what was asked draws a warning.
constexpr double kClearlyLess = 0.8;
/// Below this share of a stated mean, the run cannot pass. Chance does not take even a few files of unequal
/// size that far down.
constexpr double kFarLess = 0.25;

bool fails_job(const LedgerEntry& entry) {
  switch (entry.rule) {
    case LedgerEntry::Rule::kExact:
      return entry.delivered != entry.asked;
    case LedgerEntry::Rule::kAtLeast:
      return entry.delivered < entry.asked;
    case LedgerEntry::Rule::kMean:
    case LedgerEntry::Rule::kRough:
      break;
  }
  return false;
}

void add_to_lines(std::vector<LedgerLine>& lines, const std::string& phase, const LedgerEntry& entry) {
  const auto same = std::ranges::find_if(
      lines, [&](const LedgerLine& line) { return line.phase == phase && line.total.what == entry.what; });
  if (same == lines.end()) {
    lines.push_back({.phase = phase, .total = entry});
    return;
  }
  same->total.asked += entry.asked;
  same->total.delivered += entry.delivered;
}

/// An entry that has delivered clearly less than was asked. It points into the run.
struct LedgerShortfall {
  const Phase* phase = nullptr;
  const LedgerEntry* entry = nullptr;
  double share_delivered = 1;
};

/// The worst shortfall of each line of the ledger, by the phases' name and what is counted. Each phase is
/// judged alone, since one epoch that read nothing would vanish in a sum.
std::map<std::string, LedgerShortfall> worst_shortfalls(const Run& run) {
  std::map<std::string, LedgerShortfall> worst;
  for (const Phase& phase : run.phases) {
    for (const LedgerEntry& entry : phase.ledger) {
      const double share = entry.asked > 0 ? entry.delivered / entry.asked : 1;
      if (share >= kClearlyLess) continue;
      LedgerShortfall& known = worst[phase.name + entry.what];
      if (known.entry == nullptr || share < known.share_delivered)
        known = {.phase = &phase, .entry = &entry, .share_delivered = share};
    }
  }
  return worst;
}

void add_shortfalls(const Run& run, Reconciliation& reconciliation) {
  for (const auto& [line, shortfall] : worst_shortfalls(run)) {
    const LedgerEntry& entry = *shortfall.entry;
    const bool cannot_pass = entry.rule == LedgerEntry::Rule::kMean && shortfall.share_delivered < kFarLess;
    if (cannot_pass) reconciliation.can_pass = false;
    reconciliation.warnings.push_back(
        fmt::format("the {} in {} are {}, far below the {} of its samples times their record length, so a "
                    "rate that is derived from the record length is more than storage delivered{}. Go by "
                    "the measured rate",
                    entry.what, title_of(*shortfall.phase), format_bytes(entry.delivered),
                    format_bytes(entry.asked), cannot_pass ? ", and the run cannot pass" : ""));
  }
}

/// Warns of each of the longest outages and pauses, and counts the rest.
void add_disturbances(const Run& run, Strings& warnings) {
  constexpr size_t kMostNamed = 3;
  const std::vector<Disturbance> all = disturbances_of(run);
  const size_t named = std::min(all.size(), kMostNamed);
  for (size_t index = 0; index < named; ++index)
    warnings.push_back(describe(all[index], run) + ", and the figures include that time");
  if (all.size() > named)
    warnings.push_back(fmt::format("there were {} shorter outages or pauses besides", all.size() - named));
}

}  // namespace

LedgerEntry bytes_read_entry(const Phase& phase, double asked, LedgerEntry::Rule rule) {
  return {.what = "bytes read",
          .asked = asked,
          .delivered = static_cast<double>(phase.io[Operation::kRead].bytes),
          .rule = rule};
}

LedgerEntry bytes_written_entry(const Phase& phase, double asked) {
  return {.what = "bytes written",
          .asked = asked,
          .delivered = static_cast<double>(phase.io[Operation::kWrite].bytes)};
}

void check_entries(const Phase& phase) {
  for (const LedgerEntry& entry : phase.ledger) {
    if (!fails_job(entry)) continue;
    throw failure(
        ErrorCode::kDamaged,
        fmt::format("the figures of {} do not add up: they rest on {:.0f} {}, and {:.0f} were counted",
                    title_of(phase), entry.asked, entry.what, entry.delivered),
        "stop whatever else is changing the folder, check the storage, and repeat the command");
  }
}

Reconciliation reconcile(const Run& run) {
  Reconciliation reconciliation;
  for (const Phase& phase : run.phases) {
    for (const LedgerEntry& entry : phase.ledger) {
      add_to_lines(reconciliation.lines, phase.name, entry);
      if (fails_job(entry)) reconciliation.can_pass = false;
    }
  }
  add_shortfalls(run, reconciliation);
  add_disturbances(run, reconciliation.warnings);
  return reconciliation;
}

}  // namespace feedbench

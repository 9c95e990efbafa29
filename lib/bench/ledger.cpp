#include "bench/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bench/disturbance.hpp"

namespace feedbench {
namespace {

/// Shares of the amount that was asked for. Chance does not take a few files of unequal size below the
/// second.
constexpr double kClearlyLess = 0.8;
constexpr double kFarLess = 0.25;

bool fails_job(const LedgerEntry& entry) {
  if (entry.rule == LedgerEntry::Rule::kExact) return entry.delivered != entry.asked;
  return entry.rule == LedgerEntry::Rule::kAtLeast && entry.delivered < entry.asked;
}

void add_to_lines(std::vector<LedgerLine>& lines, const std::string& phase, const LedgerEntry& entry) {
  const auto same = std::ranges::find_if(
      lines, [&](const LedgerLine& line) { return line.phase == phase && line.total.what == entry.what; });
  if (same == lines.end()) return lines.push_back({.phase = phase, .total = entry});
  same->total.asked += entry.asked;
  same->total.delivered += entry.delivered;
}

double share_delivered(const LedgerEntry& entry) {
  return entry.asked > 0 ? entry.delivered / entry.asked : 1;
}

std::string name_of_phase(const Phase& phase) {
  return phase.subject.empty() ? phase.name : phase.name + " " + phase.subject;
}

/// Judges the worst phase of each name, since one epoch that read nothing would vanish in a sum.
void add_shortfalls(const Run& run, Reconciliation& found) {
  std::map<std::string, std::pair<const Phase*, const LedgerEntry*>> worst;
  for (const Phase& phase : run.phases) {
    for (const LedgerEntry& entry : phase.ledger) {
      if (share_delivered(entry) >= kClearlyLess) continue;
      auto& known = worst[phase.name + entry.what];
      if (known.second == nullptr || share_delivered(entry) < share_delivered(*known.second))
        known = {&phase, &entry};
    }
  }
  for (const auto& [name, place] : worst) {
    const auto& [phase, entry] = place;
    const bool far_less = entry->rule == LedgerEntry::Rule::kMean && share_delivered(*entry) < kFarLess;
    if (far_less) found.adds_up = false;
    found.warnings.push_back(
        fmt::format("the {} in {} are {}, far below the {} of its samples times their record length, so a "
                    "rate that is derived "
                    "from the record length is more than storage delivered{}. Go by the measured rate",
                    entry->what, name_of_phase(*phase), format_bytes(entry->delivered),
                    format_bytes(entry->asked), far_less ? ", and the run cannot pass" : ""));
  }
}

void add_disturbances(const Run& run, Reconciliation& found) {
  constexpr size_t kMostNamed = 3;
  const std::vector<Disturbance> all = disturbances_of(run);
  for (size_t i = 0; i < std::min(all.size(), kMostNamed); ++i)
    found.warnings.push_back(describe(all[i], run) + ", and the figures include that time");
  if (all.size() > kMostNamed)
    found.warnings.push_back(
        fmt::format("there were {} shorter outages or pauses besides", all.size() - kMostNamed));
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
                    name_of_phase(phase), entry.asked, entry.what, entry.delivered),
        "stop whatever else is changing the folder, check the storage, and repeat the command");
  }
}

Reconciliation reconcile(const Run& run) {
  Reconciliation found;
  for (const Phase& phase : run.phases) {
    for (const LedgerEntry& entry : phase.ledger) {
      add_to_lines(found.lines, phase.name, entry);
      if (fails_job(entry)) found.adds_up = false;
    }
  }
  add_shortfalls(run, found);
  add_disturbances(run, found);
  return found;
}

}  // namespace feedbench

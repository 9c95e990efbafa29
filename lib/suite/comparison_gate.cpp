#include "comparison_gate.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

void gate_row(Gate& gate, const ComparedSuite& first, const SuiteRow& row) {
  const std::string& name = row.system->name;
  const bool is_below = row.ratio.value < gate.threshold;
  if (row.finding == SuiteRow::Finding::kUnequalWork) {
    gate.refusals.push_back(
        {.cause = fmt::format("{} and {} did not do the same work in {}", first.name, name, row.title()),
         .fix = "run the same suite on each system"});
  } else if (row.first_part->is_served_by_clients != row.own_part->is_served_by_clients) {
    gate.refusals.push_back({.cause = fmt::format("in {}, a client's cache served only one of {} and {}",
                                                  row.title(), first.name, name),
                             .fix = "measure that one again, with cleared caches"});
  } else if (row.finding == SuiteRow::Finding::kWorse && is_below) {
    gate.losses.push_back(fmt::format("{} has a ratio of {:.3f} in {}", name, row.ratio.value, row.title()));
  } else if (row.finding == SuiteRow::Finding::kHeldBack) {
    gate.warnings.push_back(
        fmt::format("{}: {} has a ratio of {:.3f}, and is not judged, since the clients set the limit", name,
                    row.title(), row.ratio.value));
  } else if (row.finding == SuiteRow::Finding::kWithinSpread &&
             row.ratio.value < kClearLoss * gate.threshold) {
    gate.refusals.push_back({.cause = fmt::format("{} has a ratio of {:.3f} in {}, but the runs vary as much",
                                                  name, row.ratio.value, row.title()),
                             .fix = "raise --budget, and see that nothing else uses the storage"});
  } else if (!row.is_judged()) {
    const bool has_one_run = row.finding == SuiteRow::Finding::kSpreadUnknown;
    const std::string cause =
        fmt::format("{} is not judged for {}, since one side {}", row.title(), name,
                    has_one_run ? "had time for only one run" : "was tried with less in flight");
    if (is_below) {
      gate.refusals.push_back({.cause = cause, .fix = "raise --budget"});
    } else {
      gate.warnings.push_back(cause);
    }
  }
}

}  // namespace

void gate_system(Gate& gate, const ComparedSuite& first, const ComparedSuite& own,
                 const std::vector<SuiteRow>& rows) {
  Strings could_hide_loss;
  for (const SuiteRow& row : rows) {
    gate_row(gate, first, row);
    if (row.finding == SuiteRow::Finding::kWithinSpread && row.ratio.spread > 1 - gate.threshold)
      could_hide_loss.push_back(row.title());
  }
  if (!could_hide_loss.empty()) {
    gate.warnings.push_back(fmt::format("{}: a loss to {:g} could hide in the spread of {}; raise --budget",
                                        own.name, gate.threshold, listed(could_hide_loss, "and")));
  }

  const size_t earlier_refusals = gate.refusals.size();
  for (const PartRecord& part : first.record.parts) {
    if (std::ranges::count(rows, &part, &SuiteRow::first_part) > 0) continue;
    const bool is_listed = own.find_part(part.name) != nullptr;
    gate.refusals.push_back(
        {.cause = fmt::format("{} lacks {}", part.is_complete() ? own.name : first.name, part.name),
         .fix = is_listed ? "repeat that suite's command, which measures what is missing"
                          : "run the same suite file on each system"});
  }
  const auto judged = static_cast<size_t>(std::ranges::count_if(rows, &SuiteRow::is_judged));
  if (2 * judged <= rows.size() && gate.refusals.size() == earlier_refusals)
    gate.refusals.push_back({.cause = fmt::format("only {} of the {} of {} could be judged", judged,
                                                  counted(rows.size(), "row"), own.name),
                             .fix = "raise --budget, or use more clients"});
}

}  // namespace feedbench

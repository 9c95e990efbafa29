#include "gating.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

constexpr const char* kMeasureCeilings = "measure each system with `feedbench run --flat-out --runs 3`";
constexpr const char* kRunTheSame =
    "run the same commands on each system, such as `feedbench run --flat-out --runs 3`";

/// Whether a loss down to the threshold would be within the spread. The least spread of a latency is wider
/// than the usual thresholds, and more runs would not narrow it.
bool could_hide_loss(const ContrastRow& row, double spread, double threshold) {
  const bool is_least_of_latency = row.first.is_latency && spread <= row.first.least_spread(row.own.mean());
  return spread > 1 - threshold && !is_least_of_latency;
}

/// For a figure with no spread, or no ratio. One that may be a loss must not pass.
void gate_unsettled_row(Gate& gate, const std::string& folder, const ContrastPair& pair,
                        const ContrastRow& row) {
  if (row.finding == ContrastRow::Finding::kMissing) {
    gate.refusals.push_back(
        {.cause = fmt::format("{} lacks {} in {}", folder, row.first.label, pair.own->title),
         .fix = kRunTheSame});
    return;
  }
  const bool is_capped = row.finding == ContrastRow::Finding::kCapped;
  std::string reason = row.ratio ? "one run has no spread" : "a figure of 0 gives no ratio";
  if (is_capped) reason = "a search ended at its cap or went in larger steps";
  const std::string cause = fmt::format("{}: {} is not judged, since {}", folder, pair.describe(row), reason);
  if (row.ratio && row.ratio->value < gate.threshold) {
    gate.refusals.push_back(
        {.cause = cause,
         .fix = is_capped ? "search again from the same hosts, with a higher --max-accelerators or more data"
                          : kMeasureCeilings});
  } else {
    gate.warnings.push_back(cause);
  }
}

void gate_row(Gate& gate, const std::string& folder, const ContrastPair& pair, const ContrastRow& row) {
  if (!row.is_settled() || !row.ratio) {
    gate_unsettled_row(gate, folder, pair, row);
    return;
  }
  const double ratio = row.ratio->value;
  const double spread = row.ratio->spread.value_or(0);
  if (row.finding == ContrastRow::Finding::kWorse && ratio < gate.threshold) {
    gate.losses.push_back(fmt::format("{} has a ratio of {:.3f} in {}", folder, ratio, pair.describe(row)));
  } else if (row.finding != ContrastRow::Finding::kBetter && could_hide_loss(row, spread, gate.threshold)) {
    gate.warnings.push_back(fmt::format(
        "{}: {} has a spread of {:.1f}%, in which a loss to {:g} could hide; use more or longer runs", folder,
        pair.describe(row), 100 * spread, gate.threshold));
  }
}

bool is_served_by_cache(const ComparedResult& measured) {
  return std::ranges::any_of(measured.runs, [](const StoredRun& run) {
    return std::ranges::any_of(run.summary.hosts,
                               [](const HostSummary& host) { return host.served_from_cache == true; });
  });
}

/// Returns whether the pair has a figure that could be judged.
bool gate_pair(Gate& gate, const Contrast& contrast, const ContrastPair& pair) {
  const std::string& folder = contrast.own->name;
  if (!pair.unequal_work.empty()) {
    gate.refusals.push_back(
        {.cause = fmt::format("{} and {} did not do the same work in {}: they differ in {}",
                              contrast.first->name, folder, pair.first->title, join(pair.unequal_work, ", ")),
         .fix = kRunTheSame});
    return false;
  }
  if (is_served_by_cache(*pair.first) != is_served_by_cache(*pair.own)) {
    gate.refusals.push_back({.cause = fmt::format("in {}, a client's cache served only one of {} and {}",
                                                  pair.first->title, contrast.first->name, folder),
                             .fix = "measure that one again, with cleared caches"});
    return false;
  }
  if (pair.is_carried_by_both()) {
    gate.warnings.push_back(
        fmt::format("{} and {} both carried the load of {}, so a loss there would not show",
                    contrast.first->name, folder, pair.first->title));
  }
  bool is_judged = false;
  for (const ContrastRow& row : pair.rows) {
    if (!row.is_gated) continue;
    gate_row(gate, folder, pair, row);
    if (row.is_settled()) is_judged = true;
  }
  return is_judged;
}

void refuse_failures(Gate& gate, const ComparedFolder& folder) {
  for (const auto& failure : folder.failures)
    gate.refusals.push_back({.cause = failure, .fix = "measure it again, or move it out of the folder"});
}

void gate_contrast(Gate& gate, const Contrast& contrast) {
  const size_t earlier_refusals = gate.refusals.size();
  refuse_failures(gate, *contrast.own);
  for (const ComparedResult* measured : contrast.lacking) {
    gate.refusals.push_back({.cause = fmt::format("{} lacks {}, which {} has", contrast.own->name,
                                                  measured->title, contrast.first->name),
                             .fix = kRunTheSame});
  }
  bool is_judged = false;
  for (const ContrastPair& pair : contrast.pairs) {
    if (gate_pair(gate, contrast, pair)) is_judged = true;
  }
  if (is_judged || gate.refusals.size() > earlier_refusals) return;
  gate.refusals.push_back({.cause = fmt::format("for {} and {}, {}", contrast.first->name, contrast.own->name,
                                                contrast.explain_no_conclusion()),
                           .fix = kMeasureCeilings});
}

}  // namespace

Gate apply_gate(const std::vector<Contrast>& contrasts, double threshold) {
  Gate gate{.threshold = threshold};
  refuse_failures(gate, *contrasts.front().first);
  for (const Contrast& contrast : contrasts) gate_contrast(gate, contrast);
  return gate;
}

}  // namespace feedbench

#include "audit_goodput.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "audit_checks.hpp"
#include "base/json.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// The least time from the start of the first block until the last has ended and the last save is written.
double least_job_seconds(const std::vector<RecordedBlock>& blocks, const Json& saves, bool in_background) {
  double now = 0;
  double steps_ended_at = 0;
  double written_at = 0;
  size_t saves_made = 0;
  for (const RecordedBlock& block : blocks) {
    now += block.seconds;
    steps_ended_at = now;
    if (!block.is_followed_by_save || saves_made == saves.size()) continue;

    const Json& save = saves[saves_made];
    ++saves_made;
    const double stall_ended_at = std::max(now + member_number(save, "stall_seconds"), written_at);
    const double began_at = in_background ? stall_ended_at : now;
    written_at = began_at + member_number(save, "duration_seconds");
    now = in_background ? began_at : std::max(stall_ended_at, written_at);
  }
  return std::max(steps_ended_at, written_at);
}

void check_goodput_goal(Findings& findings, double percent, bool has_saved, const GoodputTerms& terms) {
  findings.expect_text("feedbench/goal/figure", kGoodputFigure);
  findings.expect("feedbench/goal/threshold", terms.target_percent);
  const bool can_pass = percent >= terms.target_percent && (has_saved || !terms.saves);
  if (!can_pass) findings.expect_text("feedbench/goal/met", "false");
}

}  // namespace

void check_goodput(Findings& findings, const RankFileTotals& totals, const std::vector<RecordedBlock>& blocks,
                   const GoodputTerms& terms) {
  const std::string path = fmt::format("feedbench/{}", kGoodputFigure);
  const std::string figure_path = fmt::format("feedbench/figures/{}/value", kGoodputFigure);
  const bool is_goal = terms.target_percent > 0;
  if (!is_goal && findings.has_member("feedbench/goal/figure"))
    findings.expect_text("feedbench/goal/figure", kAuFigure);
  // The first release's runs have no goodput, even if they saved.
  if (!is_goal && !findings.has_member(path) && !findings.has_member(figure_path)) return;

  const Json& summary = findings.summary();
  const double percent = member_number(summary, path, NAN);
  const Goodput goodput{.compute_seconds = totals.compute_seconds_after_first_step,
                        .wall_seconds = member_number(summary, "feedbench/goodput/wall_seconds")};
  constexpr double kTolerancePoints = 0.01;
  findings.expect(path, percent, goodput.percent(), kTolerancePoints);
  findings.expect(figure_path, percent);

  const Json& saves = member_list(summary, transfer_list_path(TransferDirection::kSave));
  if (is_goal) check_goodput_goal(findings, percent, !saves.empty(), terms);

  const double least_seconds =
      least_job_seconds(blocks, saves, terms.saves_in_background) - totals.longest_first_step_seconds;
  constexpr double kToleranceFactor = 1.01;
  if ((goodput.wall_seconds + kTimestampToleranceSeconds) * kToleranceFactor < least_seconds)
    findings.add(fmt::format("the wall time of goodput is {} s, but the steps and saves took {} s",
                             goodput.wall_seconds, least_seconds));
}

}  // namespace feedbench

#pragma once

#include "audit_rank_files.hpp"
#include "mlperf/audit.hpp"

namespace feedbench {

/// A block of steps, or an evaluation, as per_epoch_stats.json records it.
struct RecordedBlock {
  double seconds = 0;
  bool is_followed_by_save = false;
};

/// Checks a summary's goodput against the steps' compute times, and its goal against the configuration.
/// `blocks` are those of the whole run, in their order. The wall time has no record of its own, and so is
/// held only to the least that the blocks and the saves allow.
void check_goodput(Findings& findings, const RankFileTotals& totals, const std::vector<RecordedBlock>& blocks,
                   const GoodputTerms& terms);

}  // namespace feedbench

// The audit of a run that saves and loads checkpoints without training.

#include <fmt/format.h>

#include <cmath>

#include "audit_checks.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "mlperf/audit.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"

namespace feedbench {
namespace {

/// Checks that a per_epoch_stats.json, named `file`, has the same saves and loads as the summary.
void check_checkpoint_periods(Findings& findings, const std::string& folder, const std::string& file) {
  const Json document = read_json(join_path(folder, file));
  // The whole run is stored as epoch 1.
  const Json& epoch = document.at("1");
  check_period(findings, epoch, file);
  const MemberIndex periods(epoch);
  for (const TransferDirection direction : {TransferDirection::kSave, TransferDirection::kLoad}) {
    const std::string prefix = key_prefix(direction);
    const Json& transfers = member_list(findings.summary(), transfer_list_path(direction));
    for (size_t i = 0; i < transfers.size(); ++i) {
      const std::string name = fmt::format("{}_ckpt{}", prefix, i + 1);
      const std::string what = fmt::format("{} in {}", name, file);
      const Json& period = periods[name];
      check_period(findings, period, what);
      findings.expect("the duration of " + what, member_number(period, "duration", NAN),
                      member_number(transfers[i], "duration_seconds"));
      findings.expect("the throughput of " + what, member_number(period, "throughput", NAN),
                      member_number(transfers[i], "GB_per_second"));
    }
    const std::string one_past_last = fmt::format("{}_ckpt{}", prefix, transfers.size() + 1);
    if (periods.contains(one_past_last))
      findings.add(fmt::format("{} has more {}s than the summary", file, prefix));
  }
}

/// A run that did not train must have 0 for each count and figure of training.
void check_nothing_trained(Findings& findings) {
  for (const char* path :
       {"epochs", "feedbench/samples_read", "feedbench/steps_per_epoch",
        "feedbench/whole_epoch_au_percentage", "feedbench/steady_state_samples_per_second"})
    findings.expect(path, 0);
}

}  // namespace

Audit audit_checkpoints(const std::string& folder) {
  const Json summary = read_summary_to_audit(folder);
  Findings findings(summary);
  check_transfers(findings, TransferDirection::kSave);
  check_transfers(findings, TransferDirection::kLoad);
  check_measured_rate(findings, TransferDirection::kSave);
  check_measured_rate(findings, TransferDirection::kLoad);
  check_checkpoint_periods(findings, folder, kPerEpochFile);
  check_checkpoint_periods(findings, folder, kRankZeroPerEpochFile);
  check_nothing_trained(findings);
  return {.faults = findings.faults()};
}

}  // namespace feedbench

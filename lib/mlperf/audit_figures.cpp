// The audit of a summary of any kind against itself: of the members that repeat others, or follow from them.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "audit_checks.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "dlio_names.hpp"
#include "mlperf/audit.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

/// A figure may also be stored under its key in `metric` or in `feedbench`, and must be the same there. The
/// rates that are derived from the record length must be marked as derived.
void check_repeated_figures(const Json& document, const Summary& summary, Findings& findings) {
  const Strings derived{kDerivedRateFigure, "eval_io_mean_MB_per_second"};
  for (const Figure& figure : summary.figures) {
    const std::string path = "feedbench/figures/" + figure.key;
    for (const std::string& other_path : {"metric/" + figure.key, "feedbench/" + figure.key}) {
      const double value = member_number(document, other_path, NAN);
      if (!std::isnan(value)) findings.expect(path, figure.value, value);
    }
    if (has(derived, figure.key)) findings.expect_text(path + "/origin", "derived");
  }
}

/// A latency's percentiles must rise, and be the same as the figures that repeat them.
void check_latency(const std::string& name, const Latency& latency, const Figures& figures,
                   Findings& findings) {
  if (latency.p50 < 0 || latency.p50 > latency.p99 || latency.p99 > latency.p999 ||
      latency.p999 > latency.max)
    findings.add(fmt::format("the percentiles of the {} latency are out of order", name));
  const auto check_figure = [&](const char* statistic, double seconds) {
    const std::string key = fmt::format("{}_latency_{}_seconds", name, statistic);
    const auto value = value_of(figures, key);
    if (value) findings.expect("feedbench/figures/" + key, *value, seconds);
  };
  check_figure("p50", latency.p50);
  check_figure("p99", latency.p99);
  check_figure("max", latency.max);
}

/// An operation's bytes must be the sum of its bytes in each second of each phase.
void check_bytes(const std::string& path, const OperationSummary& operation, Findings& findings) {
  double bytes = 0;
  for (const auto& phase : operation.bytes_by_second) {
    for (const uint64_t bytes_in_second : phase) bytes += static_cast<double>(bytes_in_second);
  }
  findings.expect(path, static_cast<double>(operation.bytes), bytes);
}

/// The hosts' ranks and bytes must add up to the job's.
void check_hosts(const Summary& summary, Findings& findings) {
  double ranks = 0;
  double bytes = 0;
  for (const HostSummary& host : summary.hosts) {
    ranks += static_cast<double>(host.ranks);
    bytes += static_cast<double>(host.use.bytes_read);
  }
  findings.expect("num_hosts", static_cast<double>(summary.hosts.size()));
  findings.expect("num_accelerators", ranks);
  // The first release counted the loads of checkpoints for each host, and not for the job.
  if (!summary.storage[Operation::kRead].bytes_by_second.empty())
    findings.expect("feedbench/bytes_read", bytes);
}

/// So must those of several mounts, and each mount's rate must be its share of the job's.
void check_listed_mounts(const Summary& summary, Findings& findings) {
  if (summary.mounts.empty()) return;
  const OperationSummary& reads = summary.storage[Operation::kRead];
  const double all_bytes = std::max(static_cast<double>(reads.bytes), 1.0);
  double ranks = 0;
  double bytes = 0;
  for (const MountSummary& mount : summary.mounts) {
    ranks += static_cast<double>(mount.ranks);
    bytes += static_cast<double>(mount.bytes_read);
    findings.expect("the rate of the mount " + mount.path, mount.read_mib_per_second,
                    reads.mib_per_second * static_cast<double>(mount.bytes_read) / all_bytes);
  }
  findings.expect("the sum of the mounts' ranks", ranks, static_cast<double>(summary.ranks));
  findings.expect("the sum of the mounts' bytes", bytes, static_cast<double>(reads.bytes));
}

/// The ledger's lines must agree with the summary's totals. Those cover the epochs of training, and the saves
/// and loads of checkpoints, but not the load of a restart.
void check_ledger(const Summary& summary, Findings& findings) {
  // The path of each total, by the phase and the amount of its line in the ledger.
  static const std::map<std::string, std::string> totals{{"epoch: bytes read", "feedbench/bytes_read"},
                                                         {"epoch: samples", "feedbench/samples_read"},
                                                         {"load: bytes read", "feedbench/bytes_read"},
                                                         {"save: bytes written", "feedbench/bytes_written"}};
  const bool has_trained = std::ranges::count(summary.ledger, "epoch", &LedgerLine::phase) > 0;
  for (const LedgerLine& line : summary.ledger) {
    const auto total = totals.find(line.phase + ": " + line.total.what);
    const bool is_restart = has_trained && line.phase == "load";
    if (total != totals.end() && !is_restart) findings.expect(total->second, line.total.delivered);
    // A job fails if it delivers more or less of these than it asked for, so a stored run has them equal.
    if (has({"samples", "bytes written", "bytes stored"}, line.total.what)) {
      findings.expect(fmt::format("the ledger's {} of the phase {}", line.total.what, line.phase),
                      line.total.delivered, line.total.asked);
    }
  }
}

/// The goal of training must agree with DLIO's keys and with the target in the charts.
void check_goal(const Json& document, const Summary& summary, Findings& findings) {
  if (!summary.goal || summary.goal->figure != kAuFigure) return;
  findings.expect("feedbench/goal/threshold", member_number(document, "feedbench/au_target_percentage", NAN));
  const bool success = member_text(document, "metric/train_au_meet_expectation") == "success";
  findings.expect_text("feedbench/goal/met", success ? "true" : "false");
  // A run that is too short succeeds only if it also meets the target with no step excluded.
  const bool too_short = member_text(document, "feedbench/too_short") == "true";
  const double whole_au = member_number(document, "feedbench/whole_epoch_au_percentage");
  if (success && too_short && whole_au < summary.goal->threshold) {
    findings.add(
        "train_au_meet_expectation says success, but it is too short and whole epochs miss the target");
  }
  for (const Series& series : summary.series) {
    if (series.percent && series.target)
      findings.expect("the target in the series of " + series.chart, *series.target, summary.goal->threshold);
  }
}

/// A run of dlio_benchmark has a copy of per_epoch_stats.json for each rank. The kind's audit checks the
/// original.
void check_rank_copies(const std::string& folder, Findings& findings) {
  std::optional<Json> original;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.ends_with(std::string("_") + kPerEpochFile)) continue;
    if (!original) original = read_json(join_path(folder, kPerEpochFile));
    if (read_json(entry.path()) != *original)
      findings.add(fmt::format("{} differs from {}", name, kPerEpochFile));
  }
}

}  // namespace

Audit audit_figures(const std::string& folder) {
  const Json document = read_summary_to_audit(folder);
  const Summary summary = summary_from_json(document);
  Findings findings(document);
  check_repeated_figures(document, summary, findings);
  for (const Operation operation : kOperations)
    check_latency(std::string(name_of(operation)), summary.storage[operation].latency, summary.figures,
                  findings);
  for (const auto& [name, latency] : summary.latencies)
    check_latency(name, latency, summary.figures, findings);
  check_bytes("feedbench/bytes_read", summary.storage[Operation::kRead], findings);
  check_bytes("feedbench/bytes_written", summary.storage[Operation::kWrite], findings);
  check_hosts(summary, findings);
  check_listed_mounts(summary, findings);
  check_ledger(summary, findings);
  check_goal(document, summary, findings);
  check_rank_copies(folder, findings);
  return {.faults = findings.faults()};
}

}  // namespace feedbench

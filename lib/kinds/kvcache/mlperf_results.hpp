#pragma once

// The results of MLPerf's load, under MLPerf's keys. Each rank works out the numbers of its own file, and
// they travel as counters of the trial's phase. All but the audit is pure.

#include "bench/kind.hpp"
#include "trial.hpp"

namespace feedbench::kvcache {

constexpr const char* kTrialPhase = "trial";
/// The counters of that phase that number its option from 1, and the trial from 0 as MLPerf's folders do.
constexpr const char* kOptionCounter = "option";
constexpr const char* kTrialCounter = "trial";

/// Adds a rank's result to its part of the trial's phase.
void record_trial(const TrialResult& result, int rank, Measurement& measurement);
/// Sets the bytes on which the trial's rates rest beside those that the meters have counted.
std::vector<LedgerEntry> ledger_of_trial(const Phase& trial);
/// "12.30 GiB/s read, 2.10 GiB/s written, 800.0 tokens/s"
std::string describe_trial(const Phase& trial, uint64_t ranks);

/// option_O/trial_K/rank_R/kvcache_results_TIME.json, for each finished trial and each rank.
ResultFiles trial_files(const Run& run);
/// As `Benchmark::summarize`.
Summary summarize_trials(const Run& run, const std::vector<Option>& options);
/// Recomputes the options of a stored summary from the ranks' files.
Audit audit_trials(const std::string& folder, const std::vector<Option>& options);
/// As `KindRules::check_result`: whether a result has all of MLPerf's options.
RuleChecks check_options(const Figures& figures);

}  // namespace feedbench::kvcache

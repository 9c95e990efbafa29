// The audit of training: the summary against what the ranks' files add up to, and against
// per_epoch_stats.json. AU is accelerator utilization, in percent.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "audit_checks.hpp"
#include "audit_goodput.hpp"
#include "audit_rank_files.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "mlperf/audit.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"

namespace feedbench {
namespace {

/// A member of the summary's `metric` object. Throws if it is missing.
const Json& stated_metric(const Findings& findings, const std::string& key) {
  return findings.summary().at("metric").at(key);
}

/// The steps of the last epoch over those of a whole one, as the summary states them.
double share_of_last_epoch(const Json& summary) {
  const double partial_steps = member_number(summary, "feedbench/partial_epoch/steps");
  return partial_steps > 0 ? partial_steps / member_number(summary, "feedbench/steps_per_epoch") : 1;
}

/// The spread of a value of each epoch, or of each evaluation, none of which is partial.
Spread spread_over(const Findings& findings, StepPurpose purpose, const Numbers& values) {
  return spread_of(values, purpose == StepPurpose::kTraining ? share_of_last_epoch(findings.summary()) : 1);
}

/// Checks the means and deviations against the AU and the samples per second of each epoch.
void check_means(Findings& findings, StepPurpose purpose, const Numbers& au, const Numbers& rates) {
  const std::string stem = "metric/" + key_prefix(purpose);
  findings.expect(stem + "_au_mean_percentage", spread_over(findings, purpose, au).mean);
  findings.expect(stem + "_au_stdev_percentage", spread_over(findings, purpose, au).stdev);
  findings.expect(stem + "_throughput_mean_samples_per_second", spread_over(findings, purpose, rates).mean);
  findings.expect(stem + "_throughput_stdev_samples_per_second", spread_over(findings, purpose, rates).stdev);
}

/// Checks all of DLIO's metrics of training, or of evaluation, against the figures of its epochs.
void check_epochs(Findings& findings, StepPurpose purpose, const FiguresByEpoch& epochs,
                  const StatedWorkload& workload) {
  Numbers au;
  Numbers rates;
  for (const auto& [number, figures] : epochs) {
    au.push_back(figures.au);
    rates.push_back(figures.samples_per_second);
  }
  const std::string prefix = key_prefix(purpose);
  const std::string au_key = prefix + "_au_percentage";
  const std::string rate_key = prefix + "_throughput_samples_per_second";
  findings.expect_list(au_key, stated_metric(findings, au_key), au);
  findings.expect_list(rate_key, stated_metric(findings, rate_key), rates);
  if (purpose == StepPurpose::kTraining)
    check_series(findings, "AU by epoch", "", stated_metric(findings, au_key).get<Numbers>());
  check_means(findings, purpose, au, rates);

  const std::string stem = "metric/" + prefix;
  const Spread rate = spread_over(findings, purpose, rates);
  findings.expect(stem + "_io_mean_MB_per_second", rate.mean * workload.record_length / kMiB);
  findings.expect(stem + "_io_stdev_MB_per_second", rate.stdev * workload.record_length / kMiB);

  constexpr double kAuTolerancePoints = 1e-4;
  const bool says_success = member_text(findings.summary(), stem + "_au_meet_expectation") == "success";
  const bool misses_target =
      spread_over(findings, purpose, au).mean < (100 * workload.au_target) - kAuTolerancePoints;
  if (says_success && misses_target)
    findings.add(prefix + "_au_meet_expectation says success, but AU misses the target");
}

/// Checks the figures that show how much the excluded steps matter.
void check_effect_of_excluded_steps(Findings& findings, const FiguresByEpoch& epochs) {
  const auto mean_of = [&](double StepFigures::* member) {
    Numbers values;
    for (const auto& [number, figures] : epochs) values.push_back(figures.*member);
    return spread_over(findings, StepPurpose::kTraining, values).mean;
  };
  const StepFigures mean{.au = mean_of(&StepFigures::au),
                         .whole_au = mean_of(&StepFigures::whole_au),
                         .steady_samples_per_second = mean_of(&StepFigures::steady_samples_per_second)};
  findings.expect("feedbench/whole_epoch_au_percentage", mean.whole_au);

  // The steady rate subtracts the times of the excluded steps, which are stored rounded.
  constexpr double kRelativeTolerance = 1e-4;
  const std::string steady_path = "feedbench/steady_state_samples_per_second";
  findings.expect(steady_path, member_number(findings.summary(), steady_path, NAN),
                  mean.steady_samples_per_second, kRelativeTolerance * mean.steady_samples_per_second);

  constexpr double kAuTolerancePoints = 0.001;
  if (std::abs(mean.au - mean.whole_au) > StepFigures::kTrustedWithin + kAuTolerancePoints)
    findings.expect_text("feedbench/too_short", "true");
}

/// Checks that the summary describes the workload of the run's configuration.
void check_stated_workload(Findings& findings, const StatedWorkload& workload) {
  findings.expect("num_files_train", static_cast<double>(workload.train_files));
  findings.expect("num_files_eval", static_cast<double>(workload.eval_files));
  findings.expect("num_samples_per_file", static_cast<double>(workload.samples_per_file));
  findings.expect("feedbench/record_length_bytes", workload.record_length);
  findings.expect("feedbench/au_target_percentage", 100 * workload.au_target);
  findings.expect_text("feedbench/checksums", workload.checksums ? "true" : "false");
  findings.expect_text("feedbench/loader", workload.loader);

  const Json& hosts = member_list(findings.summary(), "feedbench/hosts");
  if (hosts.empty()) return;
  const double first_host_share =
      member_number(hosts.front(), "ranks") / member_number(findings.summary(), "num_accelerators");
  const double dataset_bytes = static_cast<double>(workload.train_samples()) * workload.record_length;
  findings.expect("data_size_per_host_GB", dataset_bytes * first_host_share / kGiB);
}

/// Checks the summary's counts of epochs, steps and samples.
void check_step_counts(Findings& findings, const RankFileTotals& totals, const StatedWorkload& workload,
                       uint64_t batch_size) {
  const auto epochs = static_cast<double>(totals.training.size());
  const auto samples_read = static_cast<double>(totals.training_steps * batch_size);
  const auto dataset_samples = static_cast<double>(workload.train_samples());
  const double steps_per_rank =
      static_cast<double>(totals.training_steps) / static_cast<double>(totals.ranks);
  findings.expect("epochs", epochs);
  findings.expect("feedbench/samples_read", samples_read);
  const double whole_epochs = epochs - 1 + share_of_last_epoch(findings.summary());
  findings.expect("feedbench/steps_per_epoch", steps_per_rank / whole_epochs);
  findings.expect("feedbench/samples_left_over", std::round(dataset_samples - (samples_read / whole_epochs)));
}

/// Checks the summary's saves against the seconds that per_epoch_stats.json gives for each.
void check_save_durations(Findings& findings, const Numbers& save_seconds) {
  const Json& stated_saves = member_list(findings.summary(), transfer_list_path(TransferDirection::kSave));
  findings.expect("the number of saves", static_cast<double>(stated_saves.size()),
                  static_cast<double>(save_seconds.size()));
  for (size_t i = 0; i < std::min(save_seconds.size(), stated_saves.size()); ++i) {
    findings.expect(fmt::format("the duration of save {}", i + 1),
                    member_number(stated_saves[i], "duration_seconds"), save_seconds[i],
                    kTimestampToleranceSeconds);
  }
}

/// Checks per_epoch_stats.json against rank 0's blocks and the summary's saves. Returns the seconds of all
/// epochs, with their saves.
double check_epoch_periods(Findings& findings, const Json& document, const RankFileTotals& totals) {
  findings.expect(fmt::format("the number of epochs in {}", kPerEpochFile),
                  static_cast<double>(document.size()), static_cast<double>(totals.training.size()));
  const MemberIndex epochs(document);
  double total_seconds = 0;
  Numbers save_seconds;
  for (const auto& [number, blocks] : totals.rank_zero_blocks) {
    const std::string where = fmt::format("epoch {} in {}", number, kPerEpochFile);
    const Json& epoch = epochs[std::to_string(number)];
    const MemberIndex parts(epoch);
    const double epoch_seconds = check_period(findings, epoch, where);
    total_seconds += epoch_seconds;
    for (const auto& [name, block_seconds] : blocks) {
      const std::string what = fmt::format("{} of {}", name, where);
      const double seconds = check_period(findings, parts[name], what);
      findings.expect("the time of " + what, seconds, block_seconds, kTimestampToleranceSeconds);
    }
    // The other parts are the saves, whose names begin with "ckpt", and the evaluation.
    for (const auto& [name, part] : epoch.items()) {
      if (!part.is_object() || blocks.contains(name)) continue;
      const double seconds = check_period(findings, part, fmt::format("{} of {}", name, where));
      if (name.starts_with("ckpt")) save_seconds.push_back(seconds);
    }
  }
  check_save_durations(findings, save_seconds);
  return total_seconds;
}

/// The time over which the rate of reads was measured is not stored. It lies between the time of the blocks
/// and the time of the whole epochs, so the rate can be checked only against those bounds.
void check_read_rate(Findings& findings, const RankFileTotals& totals, double epoch_seconds) {
  double block_seconds = 0;
  for (const auto& [number, blocks] : totals.rank_zero_blocks) {
    for (const auto& [name, seconds] : blocks) block_seconds += seconds;
  }
  const double tolerance = kTimestampToleranceSeconds * static_cast<double>(totals.training.size());
  const double longest_seconds = epoch_seconds + tolerance;
  // In a very short run, subtracting the tolerance could leave no time at all.
  const double shortest_seconds = std::max(block_seconds - tolerance, block_seconds / 2);
  const double mib = member_number(findings.summary(), "feedbench/bytes_read") / kMiB;
  const double min_rate = mib / longest_seconds;
  const double max_rate = mib / shortest_seconds;

  const std::string path = fmt::format("feedbench/{}", kReadRateFigure);
  const double found = member_number(findings.summary(), path, NAN);
  if (std::isnan(found) || found < min_rate || found > max_rate)
    findings.add(
        fmt::format("{} is {}, but the records give from {} to {}", path, found, min_rate, max_rate));
}

/// Rank 0's blocks and the evaluations, in the order in which they ran.
std::vector<RecordedBlock> recorded_blocks(const Json& per_epoch_stats, const RankFileTotals& totals) {
  const MemberIndex epochs(per_epoch_stats);
  std::vector<RecordedBlock> recorded;
  for (const auto& [epoch, blocks] : totals.rank_zero_blocks) {
    const MemberIndex parts(epochs[std::to_string(epoch)]);
    for (size_t block = 1; block <= blocks.size(); ++block) {
      recorded.push_back({.seconds = blocks.at(fmt::format("block{}", block)),
                          .is_followed_by_save = parts.contains(fmt::format("ckpt{}", block))});
    }
    const auto evaluation = totals.rank_zero_evaluation_seconds.find(epoch);
    if (evaluation != totals.rank_zero_evaluation_seconds.end())
      recorded.push_back({.seconds = evaluation->second});
  }
  return recorded;
}

/// For files that the run has counted and measured itself, only its summary has the numbers.
StatedWorkload as_the_run_found_it(StatedWorkload workload, const Json& summary) {
  const auto count = [&](const char* path) {
    return static_cast<uint64_t>(std::clamp(member_number(summary, path), 0.0, 1e18));
  };
  if (workload.record_length == 0)
    workload.record_length = member_number(summary, "feedbench/record_length_bytes");
  if (workload.train_files > 0) return workload;
  workload.train_files = count("num_files_train");
  workload.eval_files = count("num_files_eval");
  workload.samples_per_file = count("num_samples_per_file");
  workload.unequal_samples = summary.contains(Json::json_pointer("/feedbench/dataset_samples"))
                                 ? count("feedbench/dataset_samples")
                                 : 0;
  return workload;
}

}  // namespace

Audit audit_training(const std::string& folder, const StatedWorkload& workload, const StepCounting& counting,
                     const GoodputTerms& terms) {
  const Json summary = read_summary_to_audit(folder);
  Findings findings(summary);
  const RankFileTotals totals = check_rank_files(findings, folder, counting);

  const StatedWorkload expected = as_the_run_found_it(workload, summary);

  check_epochs(findings, StepPurpose::kTraining, totals.training, expected);
  if (!totals.evaluation.empty() || findings.has_member("metric/eval_au_mean_percentage"))
    check_epochs(findings, StepPurpose::kEvaluation, totals.evaluation, expected);
  check_effect_of_excluded_steps(findings, totals.training);
  check_stated_workload(findings, expected);
  check_step_counts(findings, totals, expected, counting.batch_size);
  const Json per_epoch_stats = read_json(join_path(folder, kPerEpochFile));
  const double epoch_seconds = check_epoch_periods(findings, per_epoch_stats, totals);
  check_read_rate(findings, totals, epoch_seconds);
  check_goodput(findings, totals, recorded_blocks(per_epoch_stats, totals), terms);

  check_transfers(findings, TransferDirection::kSave);
  check_transfers(findings, TransferDirection::kLoad);
  check_measured_rate(findings, TransferDirection::kSave);
  return {.faults = findings.faults(), .steps = totals.training_steps};
}

Audit audit_means(const std::string& folder) {
  const Json summary = read_summary_to_audit(folder);
  Findings findings(summary);
  for (const StepPurpose purpose : {StepPurpose::kTraining, StepPurpose::kEvaluation}) {
    const std::string au_key = key_prefix(purpose) + "_au_percentage";
    const std::string rate_key = key_prefix(purpose) + "_throughput_samples_per_second";
    if (member_list(summary, "metric/" + au_key).empty()) continue;
    check_means(findings, purpose, stated_metric(findings, au_key).get<Numbers>(),
                stated_metric(findings, rate_key).get<Numbers>());
  }
  return {.faults = findings.faults()};
}

}  // namespace feedbench

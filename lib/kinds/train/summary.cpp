#include "summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/advice.hpp"
#include "bench/verdicts.hpp"
#include "checkpoint/history.hpp"
#include "flat_out.hpp"
#include "goodput.hpp"
#include "kinds/train.hpp"
#include "probe.hpp"
#include "saves.hpp"
#include "verdict.hpp"

namespace feedbench {
namespace {

// The counters of an epoch's or an evaluation's phase that hold its `StepFigures` and its samples.
constexpr const char* kAu = "au";
constexpr const char* kWholeAu = "whole_au";
constexpr const char* kRate = "samples_per_second";
constexpr const char* kSteadyRate = "steady_samples_per_second";
constexpr const char* kSamples = "samples";

/// A run is steady when a longer run would give about the same AU. The test is that the steps which AU leaves
/// out change it by at most this many percentage points, and that the verdict names no outage or pause.
/// find-max lengthens a trial that is not steady. (The "steady" rate of samples is another thing: it is the
/// rate over the steps that AU counts.)
constexpr double kSteadyWithinPoints = 3;

/// The steps of the last of the epochs, if it was cut short. Otherwise 0.
uint64_t partial_steps_of(const Phases& epochs) {
  return epochs.empty() ? 0 : static_cast<uint64_t>(epochs.back()->counter(kPartialStepsCounter));
}

/// AU and the rates of the epochs, or of the evaluations, with their means and spreads over those phases. The
/// last phase has that share of a whole one's steps.
StepMetrics metrics_of(const Phases& phases, const StatedWorkload& workload, bool is_valid,
                       double last_share = 1) {
  StepMetrics metrics;
  std::vector<double> whole_au;
  std::vector<double> steady_rates;
  for (const Phase* phase : phases) {
    metrics.au.push_back(phase->counter(kAu));
    metrics.samples_per_second.push_back(phase->counter(kRate));
    whole_au.push_back(phase->counter(kWholeAu));
    steady_rates.push_back(phase->counter(kSteadyRate));
  }
  metrics.whole_au = spread_of(whole_au, last_share).mean;
  metrics.steady_rate = spread_of(steady_rates, last_share).mean;
  metrics.au_spread = spread_of(metrics.au, last_share);
  metrics.rate = spread_of(metrics.samples_per_second, last_share);
  metrics.derived_mib_per_second = {.mean = metrics.rate.mean * workload.record_length / kMiB,
                                    .stdev = metrics.rate.stdev * workload.record_length / kMiB};
  const bool reaches_target = metrics.au_spread.mean >= 100 * workload.au_target;
  metrics.meets_target = is_valid && !phases.empty() && reaches_target;
  return metrics;
}

/// Accelerators that share a file each fetch the row groups in which they have rows, or all of a compressed
/// stream up to their last sample. This warns where that may add more than a tenth to the reads.
void warn_of_shared_files(Summary& summary, const Training& training, const Run& run) {
  constexpr uint64_t kFilesForEachShared = 10;
  const Format& format = training.dataset.format();
  const bool is_compressed_stream =
      format.cost == Format::Cost::kStream && training.dataset.spec.kind.encoding.compressed();
  const bool has_own_row_groups = format.row_groups != nullptr && run.dataset.record_length > 0;
  if (!is_compressed_stream && !has_own_row_groups) return;
  const Pass pass = training.pass(kTrain, run.world.ranks());
  uint64_t starts_inside = 0;
  for (uint64_t rank = 1; rank < pass.ranks; ++rank) {
    const uint64_t start = rank * (pass.samples() / pass.ranks);
    if (pass.counts.before(pass.counts.file_of(start)) != start) ++starts_inside;
  }
  if (starts_inside * kFilesForEachShared <= pass.files()) return;
  summary.warnings.push_back(fmt::format(
      "{} share {}, and each fetches {}, so some bytes may have been read more than once; use more files",
      counted(pass.ranks, "accelerator"), counted(pass.files(), "file"),
      is_compressed_stream ? "a compressed file from its start" : "whole row groups"));
}

std::string describe_kept(const Phases& epochs) {
  const uint64_t partial_steps = partial_steps_of(epochs);
  if (partial_steps == 0) return counted(epochs.size(), "finished epoch");
  return fmt::format("{} and {} of a partial one", counted(epochs.size() - 1, "finished epoch"),
                     counted(partial_steps, "step"));
}

void warn_of_saves(Summary& summary, const TrainingEvidence& evidence) {
  if (evidence.training.train.goodput_target == 0 || evidence.run.error) return;
  if (evidence.has_ended_before_first_save()) {
    summary.warnings.emplace_back(
        "the run ended before its first save, so its goodput cannot pass; run for longer, or save more "
        "often");
  }
}

/// Adds a warning for each reason to doubt that the figures describe the storage.
void add_warnings(Summary& summary, const Training& training, const TrainingEvidence& evidence) {
  if (!training.dataset.has_files())
    summary.warnings.emplace_back("the data is synthetic, so nothing was read from storage");
  if (evidence.too_short) {
    summary.warnings.push_back(fmt::format(
        "this run is too short to trust: AU is {:.1f}% without the first step, but {:.1f}% over "
        "whole epochs. Use more files; {} says how many",
        evidence.metrics.au_spread.mean, evidence.metrics.whole_au, datasize_command(training.edition)));
  }
  const bool caches_were_cleared =
      !summary.hosts.empty() && summary.hosts.front().cache_clearing != ClearingMethod::kNone;
  std::string against_caching = "the dataset size that " + datasize_command(training.edition) + " gives";
  if (!caches_were_cleared) against_caching += by_program(", --drop-caches", "");
  warn_of_caches(summary, against_caching);
  warn_of_shared_files(summary, training, evidence.run);
  warn_of_saves(summary, evidence);
  if (evidence.run.dataset.mounts_are_copies) {
    summary.warnings.emplace_back(
        "storage was not shared: the listed mounts hold separate copies of the dataset");
  } else if (evidence.run.dataset.shared == false) {
    summary.warnings.emplace_back("storage was not shared: the hosts read separate copies of the dataset");
  }
}

/// The lines that end the output of a complete run: the result, and then the verdict.
std::string closing_lines(const TrainingEvidence& evidence, const Verdict& verdict) {
  const StepMetrics& metrics = evidence.metrics;
  std::string lines = evidence.training.is_throughput_test()
                          ? fmt::format("Throughput test: {:.1f} samples/s\n", metrics.rate.mean)
                          : fmt::format("AU {:.2f}% against a target of {:g}%; {:.2f}% over whole epochs\n",
                                        metrics.au_spread.mean, evidence.au_target, metrics.whole_au);
  if (evidence.goodput) lines += goodput_lines(evidence.training, *evidence.goodput, evidence.run);
  if (const auto seconds = restart_seconds_of(evidence.run))
    lines += fmt::format("Restart: {} from the start of the load until the first step\n",
                         format_duration(*seconds));
  return lines + verdict_lines(verdict);
}

/// Adds the figures under DLIO's names, with those of the evaluations and the saves.
void add_figures(Summary& summary, const StatedWorkload& workload, const TrainingEvidence& evidence) {
  const Training& training = evidence.training;
  const Run& run = evidence.run;
  const Pass pass = training.pass(kTrain, run.world.ranks());
  DlioSummary dlio{.workload = workload,
                   .training = evidence.metrics,
                   .steps_per_epoch = pass.steps,
                   .samples_left_over = pass.samples() - pass.samples_used(),
                   .samples_read = static_cast<uint64_t>(samples_used_in(evidence.epochs)),
                   .partial_steps = partial_steps_of(evidence.epochs),
                   .too_short = evidence.too_short,
                   .goodput = evidence.goodput,
                   .restart_seconds = restart_seconds_of(run)};
  const Phases evaluations = run.named(kEvaluationPhase);
  if (!evaluations.empty()) dlio.evaluation = metrics_of(evaluations, workload, run.is_valid());
  if (training.uses_checkpoints()) {
    dlio.checkpoints = checkpoint_history(training.checkpoint, run);
    std::ranges::copy(warnings_of_slow_transfers(*dlio.checkpoints), std::back_inserter(summary.warnings));
  }
  add_dlio_summary(summary, dlio, run);
}

}  // namespace

void set_step_figures(Phase& phase, const StepFigures& figures, uint64_t samples) {
  phase.counters[kAu] = figures.au;
  phase.counters[kWholeAu] = figures.whole_au;
  phase.counters[kRate] = figures.samples_per_second;
  phase.counters[kSteadyRate] = figures.steady_samples_per_second;
  phase.counters[kSamples] = static_cast<double>(samples);
}

double samples_used_in(const Phases& epochs) { return total_counter(epochs, kSamples); }

double seconds_without_compute(const Phases& phases) {
  double seconds = 0;
  for (const Phase* phase : phases) {
    const double idle_share = 1 - (phase->counter(kWholeAu) / 100);
    seconds += idle_share * phase->seconds;
  }
  return seconds;
}

double seconds_with_saves(const Phase& epoch) {
  double seconds = epoch.seconds + epoch.counter(kFinalSaveCounter) + epoch.counter(kFinalDrainCounter);
  for (const Period& part : epoch.parts) {
    if (part.name != kEvaluationBlockName)
      seconds = std::max(seconds, part.start + part.seconds - epoch.start);
  }
  return seconds;
}

double seconds_between_blocks(const Phase& epoch) {
  size_t blocks = 0;
  double seconds = epoch.seconds;
  for (const Period& part : epoch.parts) {
    if (part.name.starts_with(kSavePart) || part.name == kEvaluationBlockName) continue;
    ++blocks;
    seconds -= part.seconds;
  }
  return blocks > 1 ? seconds : 0;
}

Summary summarize_training(const Training& training, const Training& with_more_threads, const Run& run) {
  const Phases epochs = run.named(kEpochPhase);
  const StatedWorkload workload = training.stated(run.dataset);
  const auto partial_steps = static_cast<double>(partial_steps_of(epochs));
  const auto epoch_steps = static_cast<double>(training.pass(kTrain, run.world.ranks()).steps);
  StepMetrics metrics =
      metrics_of(epochs, workload, run.is_valid(), partial_steps > 0 ? partial_steps / epoch_steps : 1);
  const double au_target = training.train.au_target_percent();

  // The readers load their first batches during the step that AU leaves out. In a short epoch those batches
  // are much of the data, so they hide slow storage and AU comes out too high. Such a run passes only if it
  // also meets the target over whole epochs, with no step left out.
  const double points_left_out = std::abs(metrics.au_spread.mean - metrics.whole_au);
  const bool too_short = points_left_out > StepFigures::kTrustedWithin;
  const bool earned = !too_short || metrics.whole_au >= au_target;
  if (!earned || training.is_throughput_test()) metrics.meets_target = false;

  const double samples = samples_used_in(epochs);
  const TrainingEvidence evidence{.run = run,
                                  .training = training,
                                  .with_more_threads = with_more_threads,
                                  .epochs = epochs,
                                  .metrics = metrics,
                                  .au_target = au_target,
                                  .too_short = too_short,
                                  .goodput = goodput_of(training, run),
                                  .preprocess_seconds = training.reader.preprocess_time.expected() * samples};
  const TrainingVerdict verdict = verdict_of(evidence);
  const bool disturbed = verdict.bottleneck == Bottleneck::kPause || verdict.cause == Cause::kOutage;

  Summary summary = summarize_phases(run, epochs, run.named_any({kSavePhase, kDeletePhase}));
  summary.verdict = verdict.stored();
  summary.goal_earned = training.train.goodput_target > 0 ? evidence.has_earned_goodput() : earned;
  summary.sample_counts = run.dataset.sample_counts;
  const SampleCounts& counts = training.dataset.counts[kTrain];
  summary.found_settings = {fmt::format("dataset.num_files_train={}", counts.files()),
                            fmt::format("dataset.num_samples_per_file={}", counts.total() / counts.files())};
  summary.steady = points_left_out <= kSteadyWithinPoints && !disturbed;
  const Phases probes = run.named(kProbePhase);
  if (!probes.empty())
    summary.files_probed = static_cast<uint64_t>(probes.front()->counter(kProbeFilesCounter));
  summary.kept = describe_kept(epochs);
  summary.closing_lines = closing_lines(evidence, summary.verdict);
  add_warnings(summary, training, evidence);
  add_figures(summary, workload, evidence);
  if (const std::optional<Ceiling> ceiling = ceiling_of(evidence, verdict)) {
    add_ceiling(summary, *ceiling, evidence);
    // In place of DLIO's block of metrics, which would call the run a failure for its AU of 0.
    summary.closing_lines =
        fmt::format("Ceiling: {}\n{}", ceiling->describe(), verdict_lines(summary.verdict));
  }
  return summary;
}

ResultFiles training_files(const Run& run) {
  std::vector<EpochTimes> epochs;
  for (const Phase* epoch : run.named(kEpochPhase)) {
    epochs.push_back(
        {.whole = {.name = epoch->subject, .start = epoch->start, .seconds = seconds_with_saves(*epoch)},
         .parts = epoch->parts});
  }
  // A background save may end epochs later, and so is no part of its epoch's phase.
  for (const Phase* save : run.named(kSavePhase)) {
    const auto epoch = static_cast<size_t>(save->counter(kSaveEpochCounter));
    if (!save->counters.contains(kSnapshotCounter) || epoch > epochs.size()) continue;
    epochs[epoch - 1].parts.push_back(
        {.name = fmt::format("{}{}", kSavePart, save->counter(kSaveBlockCounter)),
         .start = save->start,
         .seconds = save->seconds});
  }
  if (epochs.empty() && !run.end) return {};
  return epoch_files(epochs);
}

}  // namespace feedbench

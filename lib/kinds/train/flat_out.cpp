#include "flat_out.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/advice.hpp"
#include "base/json.hpp"
#include "idle_probe.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

/// The share of an epoch's time, at each of its ends, in which readers are starting or running out of files.
constexpr double kRampShare = 0.1;
/// As a share of the rate.
constexpr double kNegligibleDoubt = 0.015;
/// In a shorter epoch the ramps take more than that share.
constexpr double kShortestTrustedEpochSeconds = 1;
/// So they do in an epoch that is shorter than this many reads, one after the other, under its load.
constexpr double kReadsInATrustedEpoch = 50;

/// The bytes that were read between two times of a phase.
double bytes_read_between(const Timeline& timeline, double begin, double end) {
  const double length = timeline.slot_seconds();
  double bytes = 0;
  double slot_begin = 0;
  for (const Timeline::Slot& slot : timeline.slots()) {
    const double overlap = std::min(end, slot_begin + length) - std::max(begin, slot_begin);
    if (overlap > 0) bytes += slot.bytes * overlap / length;
    slot_begin += length;
  }
  return bytes;
}

double mean_read_seconds(const Phases& epochs) {
  const Histogram latencies = total_of(epochs, Operation::kRead).latency;
  return latencies.total() / static_cast<double>(std::max<uint64_t>(latencies.count(), 1));
}

/// Reads that are in flight at the two ends of that stretch make its bytes uncertain, by as much as one
/// read's latency is worth. Where that doubt is more than negligible, the excess is taken off the rate.
double bytes_per_second_between_ramps(const Phases& epochs) {
  const double doubt_seconds = mean_read_seconds(epochs);
  double bytes = 0;
  double seconds = 0;
  for (const Phase* epoch : epochs) {
    const double begin = kRampShare * epoch->seconds;
    const double end = epoch->seconds - begin;
    bytes += bytes_read_between(epoch->io.load.timeline, begin, end);
    seconds += std::max(end - begin, ((1 - kNegligibleDoubt) * (end - begin)) + doubt_seconds);
  }
  return bytes / seconds;
}

/// The storage has delivered both rates, so the higher is nearer to its ceiling.
double sustained_bytes_per_second(const Phases& epochs) {
  const auto bytes = static_cast<double>(total_of(epochs, Operation::kRead).bytes);
  return std::max(bytes / total_seconds(epochs), bytes_per_second_between_ramps(epochs));
}

/// What the storage delivers for one sample, which compression, framing or reading a file twice may make
/// other than its stated size. The bytes read also include samples that no step has used, of which only the
/// most is known. So the stated size stands as long as those could explain the difference.
double bytes_read_for_a_sample(const TrainingEvidence& evidence) {
  const Training& training = evidence.training;
  const Pass pass = training.pass(kTrain, evidence.run.world.ranks());
  Phases epochs = evidence.epochs;
  const bool ends_with_partial = epochs.back()->counter(kPartialStepsCounter) > 0;
  const bool has_whole_epoch = !ends_with_partial || epochs.size() > 1;
  if (ends_with_partial && has_whole_epoch) epochs.pop_back();

  const double used = samples_used_in(epochs);
  auto most_read = static_cast<double>(epochs.size() * pass.samples_per_rank * pass.ranks);
  if (!has_whole_epoch) {
    const uint64_t batches_ahead = training.loader->batches_ahead() + training.reader.read_threads + 1;
    const uint64_t samples_ahead = (batches_ahead * pass.batch_size) + training.reader.shuffle_buffer();
    most_read = std::min(most_read, used + static_cast<double>(samples_ahead * pass.ranks));
  }
  const auto bytes = static_cast<double>(total_of(epochs, Operation::kRead).bytes);
  return std::clamp(training.stated(evidence.run.dataset).record_length, bytes / std::max(most_read, used),
                    bytes / used);
}

void warn_of_short_epochs(Summary& summary, const TrainingEvidence& evidence) {
  const double seconds = evidence.epochs.front()->seconds;
  const double least_seconds =
      std::max(kShortestTrustedEpochSeconds, kReadsInATrustedEpoch * mean_read_seconds(evidence.epochs));
  if (seconds >= least_seconds) return;
  summary.warnings.push_back(
      fmt::format("an epoch took only {}, so the starting and ending of the readers lower the ceiling; read "
                  "enough files, and for long enough, to fill {}",
                  format_duration(seconds), format_duration(least_seconds)));
}

}  // namespace

std::optional<Ceiling> ceiling_of(const TrainingEvidence& evidence, const TrainingVerdict& verdict) {
  const Phases probes = evidence.run.named(kIdleProbePhase);
  if (probes.empty() || !evidence.run.is_valid()) return std::nullopt;
  const Training& training = evidence.training;
  const double bytes_per_second = sustained_bytes_per_second(evidence.epochs);
  const double bytes_per_step =
      bytes_read_for_a_sample(evidence) * static_cast<double>(training.reader.batch_size);
  return Ceiling{.mib_per_second = bytes_per_second / kMiB,
                 .accelerators = bytes_per_second / bytes_per_step * training.paced_step_seconds,
                 .idle_read_seconds = probes.front()->latencies.at(kIdleProbePhase).percentile(0.5),
                 .ranks = evidence.run.world.ranks(),
                 .is_reached = verdict.more_in_flight_helps == false};
}

void add_ceiling(Summary& summary, const Ceiling& ceiling, const TrainingEvidence& evidence) {
  const Figures figures{{.key = kCeilingRateFigure,
                         .unit = "MiB/s",
                         .value = ceiling.mib_per_second,
                         .label = "Ceiling, MiB/s"},
                        {.key = kCeilingAcceleratorsFigure,
                         .unit = "accelerators",
                         .value = ceiling.accelerators,
                         .origin = Figure::Origin::kDerived,
                         .label = "Ceiling, accelerators",
                         .decimals = 2},
                        {.key = kIdleLatencyFigure,
                         .unit = "s",
                         .value = ceiling.idle_read_seconds,
                         .label = "Idle read latency, s",
                         .decimals = 6}};
  summary.figures.insert(summary.figures.begin(), figures.begin(), figures.end());
  summary.rate_figure = kCeilingRateFigure;

  Json details = Json::parse(summary.details);
  for (const Figure& figure : figures) details["feedbench"][figure.key] = figure.value;
  details["feedbench"]["ceiling_reached"] = ceiling.is_reached;
  summary.details = text_of(details);

  warn_of_short_epochs(summary, evidence);
  if (ceiling.is_reached) return;
  summary.warnings.push_back(fmt::format(
      "{} by the readers of {}, so its own ceiling may be higher; run more accelerators, or {}",
      kUnfilledStorageWarning, counted(ceiling.ranks, "accelerator"), feedbench_command("find-max")));
}

}  // namespace feedbench

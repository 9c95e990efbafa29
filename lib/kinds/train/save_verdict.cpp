#include "save_verdict.hpp"

#include <fmt/format.h>

#include "checkpoint/history.hpp"
#include "goodput.hpp"
#include "save_overlap.hpp"
#include "saves.hpp"

namespace feedbench {

TrainingVerdict background_stall_verdict(const TrainingEvidence& evidence, double lost_share) {
  const Phases saves = evidence.run.named(kSavePhase);
  const double snapshots = total_counter(saves, kSnapshotCounter);
  const double waits = total_counter(saves, kStallCounter) - snapshots;
  const double final_drain = total_counter(evidence.epochs, kFinalDrainCounter);
  const std::string cost = fmt::format("Saving cost {:.0f}% of the time.", 100 * lost_share);

  if (snapshots > waits + final_drain) {
    return unclear_verdict("mostly the copies to host memory, and not the storage. " + cost, "",
                           "Save less often, or check checkpoint.snapshot_bandwidth.");
  }
  // The last of several saves that overrun outlasts the steps too.
  const bool has_overrun = saves.size() > 1 && waits > final_drain / static_cast<double>(2 * saves.size());
  if (has_overrun) {
    return {.bottleneck = Bottleneck::kStorage,
            .cause = Cause::kCheckpointSaves,
            .finding = "background saves, which had not drained when the next was due. " + cost,
            .advice = "Save less often, or to storage that writes faster."};
  }
  return {.bottleneck = Bottleneck::kStorage,
          .cause = Cause::kCheckpointSaves,
          .finding = "the last background save, which drained after the last step. " + cost,
          .advice = "A longer run, in which that counts for less, is more like a real job."};
}

std::optional<TrainingVerdict> shared_link_verdict(const TrainingEvidence& evidence, double target) {
  const auto [during, between] = SaveOverlap::of(evidence.epochs);
  if (during.seconds == 0 || between.seconds == 0) return std::nullopt;
  // Batches that a save has delayed may be missed only after it, so the steps between saves need not be
  // perfect.
  constexpr double kLossBetweenOverLossDuring = 0.25;
  const bool is_fine_between =
      between.au() >= target || 100 - between.au() < kLossBetweenOverLossDuring * (100 - during.au());
  if (during.au() >= target || !is_fine_between) return std::nullopt;
  return TrainingVerdict{
      .bottleneck = Bottleneck::kStorage,
      .cause = Cause::kBackgroundSaves,
      .finding = "background saves, which slowed the reads that share the storage or its link with them.",
      .evidence = fmt::format("AU was {:.1f}% while a save was being written, and {:.1f}% between saves.",
                              during.au(), std::min(between.au(), 100.0)),
      .advice = "Save less often or to other storage, or give the two more bandwidth."};
}

std::string slowed_reads_sentence(const TrainingEvidence& evidence) {
  constexpr double kFewestReads = 5;
  constexpr double kClearlySlower = 1.5;
  const auto [during, between] = SaveOverlap::of(evidence.epochs);
  if (std::min(during.reads, between.reads) < kFewestReads) return {};
  if (during.mean_read_seconds() < kClearlySlower * between.mean_read_seconds()) return {};
  return fmt::format("Background saves slowed the reads: one took {} during a save, and {} between saves.",
                     format_duration(during.mean_read_seconds()),
                     format_duration(between.mean_read_seconds()));
}

}  // namespace feedbench

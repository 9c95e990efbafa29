#include "checkpoint/history.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/caching.hpp"

namespace feedbench {
namespace {

Transfer transfer_of(const Phase& phase, const Run& run) {
  Transfer transfer{.period = {.name = phase.subject, .start = phase.start, .seconds = phase.seconds},
                    .bytes = static_cast<uint64_t>(phase.counter(kCheckpointBytesCounter)),
                    .slowest_rank = phase.slowest_rank,
                    .cached = served_from_cache(run, phase),
                    .bytes_read = phase.io[Operation::kRead].bytes,
                    .saved_ranks = static_cast<uint64_t>(phase.counter(kSavedRanksCounter))};
  if (phase.counters.contains(kStallCounter))
    transfer.cost = {.stall_seconds = phase.counter(kStallCounter),
                     .drain_seconds = phase.counter(kDrainCounter)};
  return transfer;
}

/// The headline figure is the mean of the transfers' rates, in which one that stood still counts for little.
/// So a transfer that took much longer than the others gets a warning. `noun` is "save" or "load".
std::optional<std::string> warning_of_slowest(const std::vector<Transfer>& transfers,
                                              const std::string& noun) {
  constexpr double kSlowdownToWarnOf = 3;
  if (transfers.empty()) return std::nullopt;
  const auto [shortest, longest] =
      std::ranges::minmax(transfers, {}, [](const Transfer& transfer) { return transfer.period.seconds; });
  const double min_seconds = shortest.period.seconds;
  const double max_seconds = longest.period.seconds;
  if (max_seconds < kSlowdownToWarnOf * min_seconds) return std::nullopt;
  // Very short transfers differ by that factor without any fault of the storage.
  if (max_seconds - min_seconds < ReadLoad::kLeastOutage) return std::nullopt;
  Transfer total;
  for (const Transfer& transfer : transfers) {
    total.bytes += transfer.bytes;
    total.period.seconds += transfer.period.seconds;
  }
  return fmt::format(
      "the {} of {} took {}, and the shortest {}. The {} together ran at {:.3g} GiB/s; the headline is the "
      "mean of their rates",
      noun, longest.period.name, format_duration(max_seconds), format_duration(min_seconds),
      counted(transfers.size(), noun), total.gib_per_second());
}

}  // namespace

CheckpointHistory checkpoint_history(const CheckpointSettings& settings, const Run& run) {
  CheckpointHistory history{.mode = settings.mode_name(), .fsync = settings.fsync};
  for (const Phase* save : run.named(kSavePhase)) history.saves.push_back(transfer_of(*save, run));
  for (const Phase* load : run.named(kLoadPhase)) history.loads.push_back(transfer_of(*load, run));
  return history;
}

Strings warnings_of_slow_transfers(const CheckpointHistory& history) {
  Strings warnings;
  if (const auto save = warning_of_slowest(history.saves, "save")) warnings.push_back(*save);
  if (const auto load = warning_of_slowest(history.loads, "load")) warnings.push_back(*load);
  return warnings;
}

std::string describe_transfer(const Phase& phase, const Run& run) {
  const Transfer transfer = transfer_of(phase, run);
  const char* verb = phase.name == kLoadPhase ? "Loaded" : "Saved";
  const char* cache_note = transfer.cached.value_or(false) ? "; cached" : "";
  std::string line =
      fmt::format("{} {}: {} in {}, {:.2f} GiB/s; rank {} was slowest{}", verb, phase.subject,
                  format_bytes(static_cast<double>(transfer.bytes)), format_duration(phase.seconds),
                  transfer.gib_per_second(), phase.slowest_rank, cache_note);
  if (transfer.cost) line += "; training stood still for " + format_duration(transfer.cost->stall_seconds);
  if (transfer.saved_ranks > 0) {
    line += fmt::format("; it was saved by {}, and {} were read", counted(transfer.saved_ranks, "rank"),
                        format_bytes(static_cast<double>(transfer.bytes_read)));
  }
  return line;
}

}  // namespace feedbench

#include "checkpoint/history.hpp"
#include "bench/caching.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace feedbench {
namespace {

Transfer transfer_of(const Phase& phase, const Run& run) {
  return {.period = {.name = phase.subject, .start = phase.start, .seconds = phase.seconds},
          .bytes = static_cast<uint64_t>(phase.counter(kCheckpointBytesCounter)),
          .slowest_rank = phase.slowest_rank,
          .cached = served_from_cache(run, phase)};
}

/// A mean of rates, which is the headline, gives little weight to a transfer that stood still.
std::optional<std::string> warning_of_slowest(const std::vector<Transfer>& transfers,
                                              const std::string& noun) {
  constexpr double kLeastFactor = 3;
  if (transfers.empty()) return std::nullopt;
  const auto [shortest, longest] =
      std::ranges::minmax(transfers, {}, [](const Transfer& one) { return one.period.seconds; });
  const double least = shortest.period.seconds;
  const double most = longest.period.seconds;
  if (most < kLeastFactor * least || most - least < ReadLoad::kLeastOutage) return std::nullopt;
  Transfer all;
  for (const Transfer& transfer : transfers) {
    all.bytes += transfer.bytes;
    all.period.seconds += transfer.period.seconds;
  }
  return fmt::format(
      "the {} of {} took {}, and the shortest {}. The {} together ran at {:.3g} GiB/s; the headline is the "
      "mean of their rates",
      noun, longest.period.name, format_duration(most), format_duration(least),
      counted(transfers.size(), noun), all.gib_per_second());
}

}  // namespace

CheckpointHistory checkpoint_history(const CheckpointSettings& settings, const Run& run) {
  CheckpointHistory history{.mode = settings.mode, .fsync = settings.fsync};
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

std::string transfer_line(const Phase& phase, const Run& run) {
  const Transfer transfer = transfer_of(phase, run);
  return fmt::format(
      "{} {}: {} in {}, {:.2f} GiB/s; rank {} was slowest{}", phase.name == kLoadPhase ? "Loaded" : "Saved",
      phase.subject, format_bytes(static_cast<double>(transfer.bytes)), format_duration(phase.seconds),
      transfer.gib_per_second(), phase.slowest_rank, transfer.cached == true ? "; cached" : "");
}

}  // namespace feedbench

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

/// A mean of rates, which is the headline, hardly notices one transfer that stood still.
std::optional<std::string> warning_of_slowest(std::vector<Transfer> transfers, const std::string& noun) {
  constexpr double kLeastFactor = 3;
  if (transfers.empty()) return std::nullopt;
  std::ranges::sort(transfers, {}, [](const Transfer& one) { return one.period.seconds; });
  const Period& longest = transfers.back().period;
  const double median = transfers[(transfers.size() - 1) / 2].period.seconds;
  if (longest.seconds < kLeastFactor * median || longest.seconds - median < ReadLoad::kLeastOutage)
    return std::nullopt;
  Transfer all;
  for (const Transfer& transfer : transfers) {
    all.bytes += transfer.bytes;
    all.period.seconds += transfer.period.seconds;
  }
  return fmt::format(
      "the {0} of {1} took {2}, and the median {0} {3}. The mean of the rates hides most of that: all "
      "their bytes over all their time are {4:.3g} GiB/s",
      noun, longest.name, format_duration(longest.seconds), format_duration(median), all.gib_per_second());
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

#include "checkpoint/history.hpp"
#include "bench/caching.hpp"

#include <fmt/core.h>

namespace feedbench {
namespace {

Transfer transfer_of(const Phase& phase, const Run& run) {
  return {.period = {.name = phase.subject, .start = phase.start, .seconds = phase.seconds},
          .bytes = static_cast<uint64_t>(phase.counter(kCheckpointBytesCounter)),
          .slowest_rank = phase.slowest_rank,
          .cached = served_from_cache(run, phase)};
}

}  // namespace

CheckpointHistory checkpoint_history(const CheckpointSettings& settings, const Run& run) {
  CheckpointHistory history{.mode = settings.mode, .fsync = settings.fsync};
  for (const Phase* save : run.named(kSavePhase)) history.saves.push_back(transfer_of(*save, run));
  for (const Phase* load : run.named(kLoadPhase)) history.loads.push_back(transfer_of(*load, run));
  return history;
}

std::string transfer_line(const Phase& phase, const Run& run) {
  const Transfer transfer = transfer_of(phase, run);
  return fmt::format(
      "{} {}: {} in {}, {:.2f} GiB/s; rank {} was slowest{}", phase.name == kLoadPhase ? "Loaded" : "Saved",
      phase.subject, format_bytes(static_cast<double>(transfer.bytes)), format_duration(phase.seconds),
      transfer.gib_per_second(), phase.slowest_rank, transfer.cached == true ? "; cached" : "");
}

}  // namespace feedbench

#include "idle_probe.hpp"

#include <algorithm>

#include "bench/datasets.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

/// So few that moving them takes next to no time.
constexpr uint64_t kProbeReadBytes = 4 * kKiB;
/// The kernel reads ahead of a read that lies in the first blocks of a file, and of no other first read.
constexpr uint64_t kBlocksThatStartReadAhead = 2;

/// On slow storage the probe goes on for longer, so that it has enough reads for a median.
bool has_probed_enough(uint64_t reads, double seconds) {
  constexpr uint64_t kMostReads = 400;
  constexpr uint64_t kFewestReads = 25;
  constexpr double kUsualSeconds = 1;
  constexpr double kLongestSeconds = 10;
  return reads >= kMostReads || seconds >= (reads < kFewestReads ? kLongestSeconds : kUsualSeconds);
}

/// The way of opening a file with which a small read becomes one small request. A mapped file would not do,
/// since a page fault reads far around itself.
Access access_for_one_block(const Training& training) {
  if (training.traits.request_per_range) return Access::kKnownRanges;
  return training.storage.direct() ? Access::kRanges : Access::kRecord;
}

/// The time of one read of a file, without its open. Nothing for an empty file.
std::optional<Duration> time_one_read(Storage& storage, const Training& training, const std::string& path,
                                      Random& random) {
  const uint64_t size = storage.size(path).value_or(0);
  if (size == 0) return std::nullopt;
  const uint64_t blocks = divide_up(size, kProbeReadBytes);
  const uint64_t first_block = std::min(kBlocksThatStartReadAhead, blocks - 1);
  const uint64_t offset = (first_block + (random() % (blocks - first_block))) * kProbeReadBytes;

  if (training.traits.mounted && !training.storage.direct()) storage.evict(path);
  const std::unique_ptr<Input> input = storage.open(path, access_for_one_block(training));
  const Instant began = Clock::now();
  read_range(*input, offset, std::min(kProbeReadBytes, size - offset));
  return Clock::now() - began;
}

}  // namespace

void probe_idle_latency(RankContext& context, const Training& training, const FileSet& files) {
  MeteredStorage& storage = dataset_storage(context, training.dataset);
  const Phase phase = context.measure(kIdleProbePhase, storage, [&](Measurement& measurement) {
    if (context.cluster().rank() != 0) return;
    Random random(context.facts().run_seed);
    Histogram& latencies = measurement.latencies[kIdleProbePhase];
    while (!has_probed_enough(latencies.count(), to_seconds(Clock::now() - measurement.start))) {
      const int signal = context.stop_signal();
      if (signal != 0) throw stopped_by(signal);
      const std::string path = files.path(random() % training.dataset.counts[kTrain].files());
      const std::optional<Duration> latency = time_one_read(storage, training, path, random);
      if (latency) latencies.add(*latency);
    }
  });
  context.post(phase);
}

}  // namespace feedbench

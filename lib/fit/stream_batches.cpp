#include "stream_batches.hpp"

#include <cmath>
#include <map>

namespace feedbench::fit {
namespace {

/// One worker's batches in one pass.
using LaneBatches = std::vector<Batch>;
using BatchSpan = std::span<const Batch>;

std::vector<LaneBatches> lanes_of(const std::vector<Batch>& batches) {
  std::map<uint32_t, LaneBatches> by_number;
  for (const Batch& batch : batches) by_number[batch.lane].push_back(batch);
  std::vector<LaneBatches> lanes;
  for (auto& entry : by_number) {
    if (sum_of(numbers_of(entry.second, &Batch::bytes)) > 0) lanes.push_back(std::move(entry.second));
  }
  return lanes;
}

bool has_read(const Batch& batch) { return batch.bytes > 0; }

/// From the first batch at or after `first` that has read, to before the last one that has. What these have
/// read is what they have used, however much a reader takes at once.
BatchSpan between_reads(BatchSpan lane, size_t first) {
  lane = lane.subspan(std::min(first, lane.size()));
  while (!lane.empty() && !has_read(lane.front())) lane = lane.subspan(1);
  while (!lane.empty() && !has_read(lane.back())) lane = lane.first(lane.size() - 1);
  return lane.first(std::max<size_t>(lane.size(), 1) - 1);
}

/// The batches that `choose` takes of each lane.
std::vector<Batch> gather(const std::vector<LaneBatches>& lanes,
                          const std::function<BatchSpan(BatchSpan)>& choose) {
  std::vector<Batch> gathered;
  for (const LaneBatches& lane : lanes) std::ranges::copy(choose(lane), std::back_inserter(gathered));
  return gathered;
}

double bytes_per_sample_in(const std::vector<Batch>& batches) {
  return ratio(sum_of(numbers_of(batches, &Batch::bytes)), sum_of(numbers_of(batches, &Batch::samples)));
}

double estimate_bytes_per_sample(const std::vector<LaneBatches>& lanes) {
  // A lane that has ended has used all that it read. In any other, a shuffle buffer fills at first.
  const std::array<std::function<BatchSpan(BatchSpan)>, 4> choices{
      [](BatchSpan lane) { return lane.back().has_ended ? lane : BatchSpan(); },
      [](BatchSpan lane) { return between_reads(lane, lane.size() / 2); },
      [](BatchSpan lane) { return between_reads(lane, 0); }, [](BatchSpan lane) { return lane; }};
  for (const auto& choose : choices) {
    const double bytes = bytes_per_sample_in(gather(lanes, choose));
    if (bytes > 0) return bytes;
  }
  return 0;
}

/// How a lane's reads run ahead of its batches at its start.
struct Lead {
  double at_first = 0;  ///< Samples.
  double at_most = 0;
  size_t batches = 0;  ///< Until it stops growing.
};

Lead lead_of(BatchSpan lane, double bytes_per_sample) {
  // A buffer that grows gains a sample for each that is used, and chance gains far less than half of that.
  Lead lead;
  double ahead = 0;
  double used = 0;
  double best_gain = -HUGE_VAL;
  for (size_t batch = 0; batch < lane.size(); ++batch) {
    ahead += (lane[batch].bytes / bytes_per_sample) - lane[batch].samples;
    used += lane[batch].samples;
    if (batch == 0) lead.at_first = ahead;
    if (ahead - (used / 2) <= best_gain) continue;
    best_gain = ahead - (used / 2);
    lead.at_most = ahead;
    lead.batches = batch + 1;
  }
  return lead;
}

}  // namespace

StreamShape shape_of_stream(const std::vector<Batch>& batches, double read_size) {
  const std::vector<LaneBatches> lanes = lanes_of(batches);
  StreamShape shape{.bytes_per_sample = estimate_bytes_per_sample(lanes)};
  if (shape.bytes_per_sample == 0) return shape;
  const double batch_size = std::max(median_of(numbers_of(batches, &Batch::samples)), 1.0);

  const std::vector<Batch> reading = gather(lanes, [](BatchSpan lane) { return between_reads(lane, 0); });
  const double share_that_reads = mean_of(numbers_of(reading, has_read));
  constexpr double kMostShareOfBursts = 0.8;
  if (!reading.empty() && share_that_reads < kMostShareOfBursts)
    shape.read_at_once = batch_size / share_that_reads;
  // No lane has read twice.
  if (reading.empty())
    shape.read_at_once =
        median_of(numbers_of(lanes, [](BatchSpan lane) { return lane[0].bytes; })) / shape.bytes_per_sample;

  const auto median_lead = [&](double Lead::* member) {
    return median_of(
        numbers_of(lanes, [&](BatchSpan lane) { return lead_of(lane, shape.bytes_per_sample).*member; }));
  };
  const double usual_lead =
      (2 * batch_size) + (1.5 * shape.read_at_once) + (read_size / shape.bytes_per_sample);
  if (median_lead(&Lead::at_most) > usual_lead) {
    shape.shuffle_buffer = median_lead(&Lead::at_most);
    shape.shuffle_initial = std::max(median_lead(&Lead::at_first) - batch_size, 1.0);
  }

  // A batch's variance is that of its samples together, and of the rounding to reads at its two ends.
  const Numbers steady = numbers_of(
      gather(
          lanes,
          [&](BatchSpan lane) { return between_reads(lane, lead_of(lane, shape.bytes_per_sample).batches); }),
      &Batch::bytes);
  const double variance = std::pow(spread_of(steady) * mean_of(steady), 2) - (read_size * read_size / 6);
  if (shape.read_at_once == 0 && variance > 0)
    shape.spread = std::sqrt(variance / batch_size) / shape.bytes_per_sample;
  return shape;
}

}  // namespace feedbench::fit

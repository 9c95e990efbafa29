#include "draws.hpp"

#include <cmath>
#include <map>

namespace feedbench::fit {
namespace {

/// For each worker, the bytes of each of its whole batches.
using WorkerLoads = std::vector<Numbers>;

/// Of the job's first pass. Empty unless its workers have shared out all of the twin's samples.
WorkerLoads recorded_loads(const std::vector<Batch>& batches, double batch_size, double samples) {
  std::map<uint32_t, std::vector<Batch>> by_worker;
  double samples_taken = 0;
  for (const Batch& batch : batches) {
    std::vector<Batch>& of_worker = by_worker[batch.worker];
    const bool is_later_pass = samples_taken >= samples || (!of_worker.empty() && of_worker.back().has_ended);
    if (is_later_pass) continue;
    of_worker.push_back(batch);
    samples_taken += batch.samples;
  }
  WorkerLoads loads;
  for (auto& [worker, of_worker] : by_worker) {
    std::erase_if(of_worker, [&](const Batch& batch) { return batch.samples < batch_size; });
    if (worker != 0 && !of_worker.empty()) loads.push_back(numbers_of(of_worker, &Batch::bytes));
  }
  return std::abs(samples_taken - samples) < 0.02 * samples ? loads : WorkerLoads();
}

/// The bytes of each sample, for each of so many workers that take the files in turn.
std::vector<Numbers> twin_samples(const DatasetSpec& twin, double framing, size_t workers) {
  std::vector<Numbers> samples(workers);
  for (uint64_t file = 0; file < twin.files[kTrain]; ++file) {
    const uint64_t seed = twin.content(kTrain, file, {}).seed_of_sizes();
    for (uint64_t sample = 0; sample < twin.kind.samples_per_file; ++sample)
      samples[file % workers].push_back(
          static_cast<double>(draw_sample_size(twin.kind.sample_sizes, seed, sample)) + framing);
  }
  return samples;
}

Numbers sums_of_batches(const Numbers& samples, size_t batch_size) {
  Numbers sums(samples.size() / batch_size);
  for (size_t sample = 0; sample < sums.size() * batch_size; ++sample)
    sums[sample / batch_size] += samples[sample];
  return sums;
}

/// The mean time from one step to the next, in steps, where each worker reads so many bytes in the time of
/// one.
double step_period(const WorkerLoads& loads, double bytes_a_step) {
  constexpr size_t kBatchesAhead = 2;
  std::vector<Numbers> taken_at(loads.size());
  Numbers ready_at(loads.size());
  Numbers step_starts;
  const size_t rounds = std::ranges::max(loads, {}, &Numbers::size).size();
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t worker = 0; worker < loads.size(); ++worker) {
      if (round >= loads[worker].size()) continue;
      const double allowed_at = round < kBatchesAhead ? 0 : taken_at[worker][round - kBatchesAhead];
      ready_at[worker] = std::max(ready_at[worker], allowed_at) + (loads[worker][round] / bytes_a_step);
      step_starts.push_back(std::max(step_starts.empty() ? 0 : step_starts.back() + 1, ready_at[worker]));
      taken_at[worker].push_back(step_starts.back());
    }
  }
  return step_starts.empty()
             ? 0
             : (step_starts.back() - step_starts.front()) / static_cast<double>(step_starts.size());
}

/// How far the steps of two sets of loads differ, on storage from just fast enough to half as fast.
double difference_in_pace(const WorkerLoads& recorded, const WorkerLoads& twin) {
  const double just_enough = mean_of(numbers_of(recorded, mean_of)) / static_cast<double>(recorded.size());
  double squares = 0;
  for (const double speed : {1.0, 0.9, 0.75, 0.5}) {
    const double period = step_period(recorded, speed * just_enough);
    squares += std::pow(ratio(step_period(twin, speed * just_enough), period) - 1, 2);
  }
  return squares;
}

}  // namespace

double choose_draws(DatasetSpec twin, double framing, const std::vector<Batch>& batches) {
  constexpr double kMostDraws = 4e6;
  constexpr double kDecimals = 1000;
  const double mean = twin.kind.record_length;
  const double samples =
      static_cast<double>(twin.files[kTrain]) * static_cast<double>(twin.kind.samples_per_file);
  const uint64_t batch_size = count_near(median_of(numbers_of(batches, &Batch::samples)));
  const WorkerLoads recorded = recorded_loads(batches, static_cast<double>(batch_size), samples);
  const auto tries = static_cast<int>(std::min(kMostDraws / samples, kDecimals));

  double best_length = mean;
  double least_difference = HUGE_VAL;
  for (int decimals = 0; decimals < tries; ++decimals) {
    twin.kind.record_length = mean + (decimals / kDecimals);
    twin.kind.sample_sizes.mean = twin.kind.record_length;
    const std::vector<Numbers> by_worker = twin_samples(twin, framing, std::max<size_t>(recorded.size(), 1));
    double difference = std::pow((sum_of(numbers_of(by_worker, sum_of)) / samples / (mean + framing)) - 1, 2);
    WorkerLoads loads;
    for (const Numbers& of_worker : by_worker) loads.push_back(sums_of_batches(of_worker, batch_size));
    if (!recorded.empty()) difference += difference_in_pace(recorded, loads);
    if (difference >= least_difference) continue;
    least_difference = difference;
    best_length = twin.kind.record_length;
  }
  return best_length;
}

}  // namespace feedbench::fit

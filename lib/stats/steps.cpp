#include "stats/steps.hpp"

#include <algorithm>
#include <cmath>

namespace feedbench {
namespace {

double per_second(double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; }

double au_percent(double compute_seconds, double wall_seconds) {
  // Only the drift between hosts' clocks, some parts in a million, can put compute time above wall time.
  return std::min(100.0, 100 * per_second(compute_seconds, wall_seconds));
}

}  // namespace

void StepFigures::add_rank(const StepFigures& rank, uint64_t ranks) {
  // Rounding must not carry the mean above 100% when every rank has 100%.
  au = std::min(100.0, au + (rank.au / static_cast<double>(ranks)));
  whole_au = std::min(100.0, whole_au + (rank.whole_au / static_cast<double>(ranks)));
  samples_per_second += rank.samples_per_second;
  steady_samples_per_second += rank.steady_samples_per_second;
}

StepFigures figures_of(std::span<const Block> blocks, uint64_t batch_size, Excluded excluded) {
  uint64_t steps = 0;
  double seconds = 0;
  for (const Block& block : blocks) {
    steps += block.compute.size();
    seconds += block.seconds;
  }
  if (steps <= excluded.start + excluded.end) excluded = {.start = 0, .end = 0};

  double compute_seconds = 0;
  double counted_compute_seconds = 0;
  double counted_seconds = seconds;
  uint64_t step = 0;  // Counts on from one block to the next.
  for (const Block& block : blocks) {
    for (size_t i = 0; i < block.compute.size(); ++i) {
      compute_seconds += block.compute[i];
      const bool is_counted = step >= excluded.start && step < steps - excluded.end;
      if (is_counted) {
        counted_compute_seconds += block.compute[i];
      } else {
        counted_seconds -= block.batch_wait[i] + block.compute[i];
      }
      ++step;
    }
  }

  const uint64_t counted_steps = steps - excluded.start - excluded.end;
  const auto samples = static_cast<double>(steps * batch_size);
  const auto counted_samples = static_cast<double>(counted_steps * batch_size);
  return {.au = au_percent(counted_compute_seconds, counted_seconds),
          .whole_au = au_percent(compute_seconds, seconds),
          .samples_per_second = per_second(samples, seconds),
          .steady_samples_per_second = per_second(counted_samples, counted_seconds)};
}

Spread spread_of(std::span<const double> values, double last_weight) {
  if (values.empty()) return {};
  const std::span<const double> others = values.first(values.size() - 1);
  const double count = static_cast<double>(others.size()) + last_weight;

  double sum = 0;
  for (const double value : others) sum += value;
  const double mean = (sum + (last_weight * values.back())) / count;

  double squares = 0;
  for (const double value : others) squares += (value - mean) * (value - mean);
  squares += last_weight * (values.back() - mean) * (values.back() - mean);
  return {.mean = mean, .stdev = std::sqrt(squares / count)};
}

}  // namespace feedbench

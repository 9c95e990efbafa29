#include "stats/steps.hpp"

#include <algorithm>
#include <cmath>

namespace feedbench {

void StepFigures::add_rank(const StepFigures& rank, uint64_t ranks) {
  // Rounding must not carry a sum of hundreds past 100.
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
  if (steps <= excluded.start + excluded.end) excluded = {0, 0};
  double compute = 0;
  double counted_compute = 0;
  double counted_seconds = seconds;
  uint64_t step = 0;
  for (const Block& block : blocks) {
    for (size_t i = 0; i < block.compute.size(); ++i, ++step) {
      compute += block.compute[i];
      if (step >= excluded.start && step < steps - excluded.end) {
        counted_compute += block.compute[i];
      } else {
        counted_seconds -= block.load[i] + block.compute[i];
      }
    }
  }
  const auto per = [](double amount, double time) { return time > 0 ? amount / time : 0; };
  // Only the drift between hosts' clocks, some parts in a million, can put compute time above wall time.
  const auto percent = [&](double part, double time) { return std::min(100.0, 100 * per(part, time)); };
  return {percent(counted_compute, counted_seconds), percent(compute, seconds),
          per(static_cast<double>(steps * batch_size), seconds),
          per(static_cast<double>((steps - excluded.start - excluded.end) * batch_size), counted_seconds)};
}

Spread spread_of(std::span<const double> values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  double sum = 0;
  for (const double value : values) sum += value;
  const double mean = sum / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / count)};
}

}  // namespace feedbench

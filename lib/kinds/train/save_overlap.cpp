#include "save_overlap.hpp"

namespace feedbench {
namespace {

/// Calls `visit` with the name of each of the phase's counters, and the member that it holds.
void for_each_counter(SaveOverlap& overlap, const std::function<void(const std::string&, double&)>& visit) {
  const auto visit_sums = [&](const std::string& suffix, StepsAndReads& sums) {
    visit("step_seconds" + suffix, sums.seconds);
    visit("compute_seconds" + suffix, sums.compute_seconds);
    visit("reads" + suffix, sums.reads);
    visit("read_seconds" + suffix, sums.read_seconds);
  };
  visit_sums("_during_saves", overlap.during_saves);
  visit_sums("_between_saves", overlap.between_saves);
}

}  // namespace

SaveOverlap SaveOverlap::of(const Phases& epochs) {
  SaveOverlap overlap;
  for_each_counter(overlap, [&](const std::string& name, double& sum) { sum = total_counter(epochs, name); });
  return overlap;
}

void OverlapMeter::set_writing(bool is_writing) {
  if (is_writing != is_writing_ && has_first_step_ended_) count_reads(current());
  is_writing_ = is_writing;
}

void OverlapMeter::add_step(double seconds, double compute_seconds) {
  if (has_first_step_ended_) {
    current().seconds += seconds;
    current().compute_seconds += compute_seconds;
    return;
  }
  has_first_step_ended_ = true;
  StepsAndReads left_out;
  count_reads(left_out);
}

void OverlapMeter::add_to(Measurement& measurement) {
  count_reads(current());
  for_each_counter(sums_, [&](const std::string& name, double& sum) { measurement.counters[name] = sum; });
}

void OverlapMeter::count_reads(StepsAndReads& sums) {
  const Histogram latencies = storage_.read_latencies();
  const StepsAndReads so_far{.reads = static_cast<double>(latencies.count()),
                             .read_seconds = latencies.total()};
  sums.reads += so_far.reads - counted_.reads;
  sums.read_seconds += so_far.read_seconds - counted_.read_seconds;
  counted_ = so_far;
}

}  // namespace feedbench

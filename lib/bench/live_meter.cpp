#include "bench/live_meter.hpp"

namespace feedbench {

void add_counts(LiveCounts& sum, const LiveCounts& more) {
  sum.bytes_read += more.bytes_read;
  sum.reads += more.reads;
  sum.bytes_written += more.bytes_written;
  sum.writes += more.writes;
  sum.other_bytes_read += more.other_bytes_read;
  sum.other_reads += more.other_reads;
  sum.other_bytes_written += more.other_bytes_written;
  sum.other_writes += more.other_writes;
}

LiveMeter::Scope::Scope(LiveMeter& meter, PhaseFacts facts, const MeteredStorage& storage) : meter_(meter) {
  const std::lock_guard lock(meter_.mutex_);
  phase_ = meter_.open_.insert(meter_.open_.end(), OpenPhase{.facts = std::move(facts), .storage = &storage});
}

LiveMeter::Scope::~Scope() {
  const std::lock_guard lock(meter_.mutex_);
  const LiveCounts counts = meter_.counts_of(*phase_);
  if (counts.reads > 0) meter_.main_phase_ = std::move(phase_->facts.name);
  add_counts(meter_.finished_, counts);
  meter_.open_.erase(phase_);
}

LiveCounts LiveMeter::counts_of(const OpenPhase& phase) const {
  const MeteredStorage::Tally read = phase.storage->tally(Operation::kRead);
  const MeteredStorage::Tally written = phase.storage->tally(Operation::kWrite);
  if (!phase.facts.is_in_run) {
    return {.other_bytes_read = read.bytes,
            .other_reads = read.calls,
            .other_bytes_written = written.bytes,
            .other_writes = written.calls};
  }

  LiveCounts counts{.bytes_written = written.bytes, .writes = written.calls};
  const bool has_main_name = main_phase_.empty() || main_phase_ == phase.facts.name;
  if (phase.facts.is_on_measured_folder && has_main_name) {
    counts.bytes_read = read.bytes;
    counts.reads = read.calls;
  } else {
    counts.other_bytes_read = read.bytes;
    counts.other_reads = read.calls;
  }
  return counts;
}

void LiveMeter::set_progress(const LiveProgress& progress) {
  const std::lock_guard lock(mutex_);
  progress_ = progress;
}

LiveSample LiveMeter::sample() const {
  const std::lock_guard lock(mutex_);
  LiveSample sample{.counts = finished_, .progress = progress_};
  for (const OpenPhase& phase : open_) add_counts(sample.counts, counts_of(phase));
  if (!open_.empty()) sample.phase = open_.back().facts.name;
  return sample;
}

}  // namespace feedbench

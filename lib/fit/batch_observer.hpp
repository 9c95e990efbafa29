#pragma once

#include "observation.hpp"

namespace feedbench::fit {

/// Notes the batches of the training loader, and the waits for them. Its arguments must outlive it.
class BatchObserver {
 public:
  BatchObserver(const Survey& survey, Observation& seen)
      : seen_(seen),
        loader_(survey.loader ? survey.loader->id : 0),
        has_fetches_(survey.loader && survey.loader->framework == Framework::kPytorch &&
                     (survey.dataset[0].loader == loader_ || survey.dataset[0].bytes_mapped > 0)) {}

  void begin_part(size_t part) {
    part_ = part;
    lanes_.clear();
    other_work_.clear();
    steps_ = 0;
    steps_by_trainer_.clear();
  }

  /// The batch that a process is reading for.
  Batch& batch_of(uint32_t process) { return lane_of(process).batch; }
  /// What tells that batch from the process's others.
  uint32_t number_of_batch(uint32_t process) { return has_fetches_ ? lane_of(process).batch_number : 0; }
  /// The steps of a trainer so far. For any other process, the mean of this part's trainers.
  [[nodiscard]] double steps_of(uint32_t process) const {
    const auto own = steps_by_trainer_.find(process);
    return own != steps_by_trainer_.end() ? own->second
                                          : ratio(steps_, static_cast<double>(steps_by_trainer_.size()));
  }

  /// `reads_for` is the loader that the event's process now reads for.
  void add(const Event& event, uint64_t reads_for) {
    if (event.kind == EventKind::kPass || event.kind == EventKind::kStep) add_step(event);
    if (!has_fetches_ || reads_for != loader_) return;
    if (event.kind == EventKind::kFetching) {
      Lane& lane = lane_of(event.process);
      lane.batch.first_sample = static_cast<double>(event.as<trace::FetchStart>().first_sample);
      lane.batch.call_nanoseconds = 0;
      ++batches_begun_;
      lane.batch_number = batches_begun_;
    } else if (event.kind == EventKind::kFetched) {
      const auto fetch = event.as<trace::Fetch>();
      Batch& batch = batch_of(event.process);
      batch.nanoseconds = static_cast<double>(event.duration);
      batch.cpu_nanoseconds = static_cast<double>(fetch.cpu_nanoseconds);
      batch.page_faults = static_cast<double>(fetch.page_faults);
      batch.worker = event.process;
      latest_fetch_end_ = event.end();
      finish_batch(event.process, fetch.samples, fetch.has_ended != 0);
    }
  }

 private:
  static constexpr size_t kMostBatches = 200'000;

  struct Lane {
    Batch batch;
    uint32_t batch_number = 0;
  };

  Lane& lane_of(uint32_t process) {
    Lane& lane = bounded_entry(lanes_, has_fetches_ ? process : 0, kMostProcesses);
    if (lane.batch.lane != 0) return lane;
    ++lanes_begun_;
    lane.batch.lane = lanes_begun_;
    return lane;
  }

  void finish_batch(uint32_t process, uint64_t samples, bool has_ended) {
    Batch& batch = batch_of(process);
    batch.samples = static_cast<double>(samples);
    batch.has_ended = has_ended;
    if (seen_.batches.size() == kMostBatches) seen_.is_cut_off = true;
    if (!seen_.is_cut_off) seen_.batches.push_back(batch);
    batch = {.lane = has_ended ? 0 : batch.lane};
  }

  void add_step(const Event& event) {
    const auto step = event.as<trace::Step>();
    bool& has_other_work = bounded_entry(other_work_, event.process, kMostProcesses);
    if (event.kind == EventKind::kPass || step.loader != loader_) {
      has_other_work = true;
      return;
    }
    if (step.samples > 0) {
      ++steps_;
      ++bounded_entry(steps_by_trainer_, event.process, kMostProcesses);
    }
    if (!has_fetches_) finish_batch(event.process, step.samples, step.samples == 0);
    if (seen_.waits.size() < kMostBatches) {
      seen_.waits.push_back({.process = id_in_job(part_, event.process),
                             .time = {.start = event.start, .end = std::max(event.end(), event.start)},
                             .samples = step.samples,
                             .follows_other_work = has_other_work,
                             .was_ready = has_fetches_ && latest_fetch_end_ < event.start});
    }
    has_other_work = false;
  }

  Observation& seen_;
  uint64_t loader_;
  bool has_fetches_;
  size_t part_ = 0;
  std::map<uint32_t, Lane> lanes_;       ///< By process. Without fetches, all share one.
  std::map<uint32_t, bool> other_work_;  ///< By process.
  uint32_t lanes_begun_ = 0;
  uint32_t batches_begun_ = 0;
  uint64_t latest_fetch_end_ = 0;
  double steps_ = 0;  ///< Of all trainers.
  std::map<uint32_t, double> steps_by_trainer_;
};

}  // namespace feedbench::fit

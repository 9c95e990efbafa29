#include "load_meter.hpp"

#include <utility>

namespace feedbench {
namespace {

/// The timeline spreads a span's work evenly, so a span must stay well below the length of a slot.
constexpr Duration kLongestSpan = from_seconds(Timeline::kShortestSlot / 2);
constexpr std::chrono::microseconds kSlowOpen(200);

}  // namespace

LoadMeter::File::File(LoadMeter& meter) : meter_(meter) {
  if (meter_.opens_are_slow_.load(std::memory_order_relaxed)) cpu_before_open_ = thread_cpu_time();
}

LoadMeter::File::~File() {
  const std::lock_guard lock(meter_.mutex_);
  flush_locked();
  if (!meter_.first_close_) meter_.first_close_ = Clock::now();
}

void LoadMeter::File::add_open(Instant began, Instant ended) {
  add_setup_cpu(ended - began);
  const Call call{.began = began, .ended = ended};
  open_ = call;
  add_to_timeline(call);
}

void LoadMeter::File::add_read(Instant began, Instant ended, uint64_t bytes) {
  const Call call{.began = began, .ended = ended, .bytes = bytes};
  if (!has_read_) first_read_ = call;
  has_read_ = true;
  add_to_timeline(call);
}

void LoadMeter::File::add_setup_cpu(Duration open_latency) {
  const bool is_slow = open_latency > kSlowOpen;
  const bool was_expected_slow = cpu_before_open_.has_value();
  // The flag is written only when it changes, so that the readers can share its cache line.
  if (is_slow != was_expected_slow) meter_.opens_are_slow_.store(is_slow, std::memory_order_relaxed);
  if (!is_slow || !cpu_before_open_) return;
  const double cpu_seconds = to_seconds(thread_cpu_time() - *cpu_before_open_);
  if (cpu_seconds < ReadLoad::kLeastSetupCpu) return;
  const std::lock_guard lock(meter_.mutex_);
  meter_.load_.setup_cpu_seconds += cpu_seconds;
}

void LoadMeter::File::add_to_timeline(const Call& call) {
  meter_.note_answer(call.began, call.ended);
  // A reader that has been idle since its last call must not seem to have worked through that time.
  if (span_ && call.began - span_->ended > kLongestSpan) flush();
  if (!span_) span_ = Span{.began = call.began};
  span_->ended = call.ended;
  const double seconds = to_seconds(call.ended - call.began);
  const bool is_read = call.bytes > 0;
  work_.add({.busy_seconds = seconds,
             .reading_seconds = is_read ? seconds : 0,
             .bytes = static_cast<double>(call.bytes)});
  if (span_->ended - span_->began > kLongestSpan) flush();
}

void LoadMeter::File::flush() {
  const std::lock_guard lock(meter_.mutex_);
  flush_locked();
}

void LoadMeter::File::flush_locked() {
  ReadLoad& load = meter_.load_;
  if (open_) add_alike_call(*open_, load.opens, meter_.later_opens_);
  if (first_read_) add_alike_call(*first_read_, load.first_reads, meter_.later_first_reads_);
  if (span_)
    load.timeline.add(meter_.seconds_from_origin(span_->began), meter_.seconds_from_origin(span_->ended),
                      work_);
  open_.reset();
  first_read_.reset();
  span_.reset();
  work_ = {};
}

void LoadMeter::File::add_alike_call(const Call& call, AlikeCalls& calls, LiveHistogram& later) const {
  const Duration latency = call.ended - call.began;
  if (meter_.first_close_ && call.began > *meter_.first_close_) {
    later.add(latency);
  } else {
    calls.add_early({.start = meter_.seconds_from_origin(call.began),
                     .seconds = to_seconds(latency),
                     .bytes = call.bytes});
  }
}

void LoadMeter::note_answer(Instant began, Instant ended) {
  constexpr std::chrono::milliseconds kPrecision(10);
  const Instant last = last_answer_.load(std::memory_order_relaxed);
  // Storing the time for every call would make the readers contend for one cache line.
  if (ended - last < kPrecision) return;
  last_answer_.store(ended, std::memory_order_relaxed);
  const Instant silent_since = std::max(began, last);
  const double seconds = to_seconds(ended - silent_since);
  if (seconds < ReadLoad::kLeastSilence) return;
  const std::lock_guard lock(mutex_);
  add_standstill(load_.silences, {.start = seconds_from_origin(silent_since), .seconds = seconds});
}

ReadLoad LoadMeter::take(Instant origin) {
  const std::lock_guard lock(mutex_);
  origin_ = origin;
  first_close_.reset();
  opens_are_slow_ = true;
  ReadLoad taken = std::move(load_);
  taken.opens.later = later_opens_.take();
  taken.first_reads.later = later_first_reads_.take();
  load_ = {};
  return taken;
}

}  // namespace feedbench

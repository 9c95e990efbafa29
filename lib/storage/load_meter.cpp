#include "load_meter.hpp"

#include <utility>

namespace feedbench {
namespace {

constexpr Duration kHandOverAfter = from_seconds(Timeline::kShortestSlot / 2);
constexpr std::chrono::microseconds kSlowOpen(200);

}  // namespace

LoadMeter::File::File(LoadMeter& meter) : meter_(meter) {
  if (meter_.opens_are_slow_.load(std::memory_order_relaxed)) cpu_before_open_ = thread_cpu_time();
}

LoadMeter::File::~File() { hand_over(true); }

void LoadMeter::File::add_open(Instant began, Instant ended) {
  const bool slow = ended - began > kSlowOpen;
  if (slow != cpu_before_open_.has_value()) meter_.opens_are_slow_.store(slow, std::memory_order_relaxed);
  const double cpu = slow && cpu_before_open_ ? to_seconds(thread_cpu_time() - *cpu_before_open_) : 0;
  if (cpu >= ReadLoad::kLeastSetupCpu) {
    const std::lock_guard lock(meter_.mutex_);
    meter_.load_.setup_cpu_seconds += cpu;
  }
  const Call call{.began = began, .ended = ended};
  open_ = call;
  add(call);
}

void LoadMeter::File::add_read(Instant began, Instant ended, uint64_t bytes) {
  const Call call{.began = began, .ended = ended, .bytes = bytes};
  if (!has_read_) first_read_ = call;
  has_read_ = true;
  add(call);
}

void LoadMeter::File::add(const Call& call) {
  meter_.note_answer(call.began, call.ended);
  // A reader that has rested since its last call must not seem to have worked through that time.
  if (span_ && call.began - span_->ended > kHandOverAfter) hand_over(false);
  if (!span_) span_ = Call{.began = call.began};
  span_->ended = call.ended;
  const double seconds = to_seconds(call.ended - call.began);
  work_.add({.busy_seconds = seconds,
             .reading_seconds = call.bytes > 0 ? seconds : 0,
             .bytes = static_cast<double>(call.bytes)});
  if (span_->ended - span_->began > kHandOverAfter) hand_over(false);
}

void LoadMeter::File::hand_over(bool closing) {
  const std::lock_guard lock(meter_.mutex_);
  ReadLoad& load = meter_.load_;
  hand_over_alike(open_, load.opens);
  hand_over_alike(first_read_, load.first_reads);
  if (span_) load.timeline.add(meter_.offset_of(span_->began), meter_.offset_of(span_->ended), work_);
  span_.reset();
  work_ = {};
  if (closing && !meter_.first_close_) meter_.first_close_ = Clock::now();
}

void LoadMeter::File::hand_over_alike(std::optional<Call>& call, AlikeCalls& calls) const {
  if (!call) return;
  const Duration latency = call->ended - call->began;
  if (meter_.first_close_ && call->began > *meter_.first_close_) {
    calls.later.add(latency);
  } else {
    calls.add_early(
        {.start = meter_.offset_of(call->began), .seconds = to_seconds(latency), .bytes = call->bytes});
  }
  call.reset();
}

void LoadMeter::note_answer(Instant began, Instant ended) {
  constexpr std::chrono::milliseconds kPrecision(10);
  const Instant last = last_answer_.load(std::memory_order_relaxed);
  // Storing it for every call would have the readers fight over one cache line.
  if (ended - last < kPrecision) return;
  last_answer_.store(ended, std::memory_order_relaxed);
  const Instant silent_since = std::max(began, last);
  const double seconds = to_seconds(ended - silent_since);
  if (seconds < ReadLoad::kLeastSilence) return;
  const std::lock_guard lock(mutex_);
  add_standstill(load_.silences, {.start = offset_of(silent_since), .seconds = seconds});
}

ReadLoad LoadMeter::take(Instant origin) {
  const std::lock_guard lock(mutex_);
  origin_ = origin;
  first_close_.reset();
  opens_are_slow_ = true;
  return std::exchange(load_, {});
}

}  // namespace feedbench

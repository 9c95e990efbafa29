#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "stats/read_load.hpp"

namespace feedbench {

/// Gathers a rank's `ReadLoad` from any number of threads. Each open file collects its own calls and flushes
/// them to the meter now and then, so that a quick read takes no lock.
class LoadMeter {
 public:
  /// The calls on one open file, which one thread makes. Create it just before the open, and destroy it
  /// after the close. The meter must outlive it.
  class File {
   public:
    explicit File(LoadMeter& meter);
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    /// Records the open, which has just returned. Call it at most once, and first.
    void add_open(Instant began, Instant ended);
    /// Records a read of at least one byte.
    void add_read(Instant began, Instant ended, uint64_t bytes);

   private:
    struct Call {
      Instant began;
      Instant ended;
      uint64_t bytes = 0;  ///< 0 for an open.
    };
    struct Span {
      Instant began;
      Instant ended;
    };

    void add_setup_cpu(Duration open_latency);
    void add_to_timeline(const Call& call);
    /// Moves what has been collected into the meter.
    void flush();
    // The caller of these two holds the meter's mutex.
    void flush_locked();
    void add_alike_call(const Call& call, AlikeCalls& calls, LiveHistogram& later) const;

    LoadMeter& meter_;
    std::optional<Duration> cpu_before_open_;  ///< The thread's CPU time, if the open is expected to be slow.
    bool has_read_ = false;
    // What has not been flushed yet.
    std::optional<Call> open_;
    std::optional<Call> first_read_;
    std::optional<Span> span_;  ///< From the start of the first call to the end of the last.
    Timeline::Slot work_;       ///< The sum of the calls in `span_`.
  };

  /// Returns what was gathered, and starts again with times that count from `origin`. No call may be under
  /// way.
  ReadLoad take(Instant origin);

 private:
  /// Records a silence if no call of this rank has ended for long while this one was waiting.
  void note_answer(Instant began, Instant ended);
  [[nodiscard]] double seconds_from_origin(Instant instant) const { return to_seconds(instant - origin_); }

  std::atomic<Instant> last_answer_;  ///< About when the latest call ended.
  /// Whether the latest open was slow. Only then is the next one's CPU time measured, since that takes system
  /// calls, whose cost would show beside a quick open.
  std::atomic<bool> opens_are_slow_{true};
  std::mutex mutex_;  ///< Guards the members below.
  Instant origin_ = Clock::now();
  std::optional<Instant> first_close_;  ///< Calls that begin after it count as `AlikeCalls::later`.
  ReadLoad load_;
  // These stand in for `later` of the load's calls. With small files, adding to a Histogram would show.
  LiveHistogram later_opens_;
  LiveHistogram later_first_reads_;
};

}  // namespace feedbench

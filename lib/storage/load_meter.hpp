#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "stats/read_load.hpp"

namespace feedbench {

/// Gathers a rank's `ReadLoad`. Each open file collects its own calls and hands them over now and then, so
/// that a quick read takes no lock.
class LoadMeter {
 public:
  /// The calls on one open file, which one thread makes. Create it just before the open.
  class File {
   public:
    explicit File(LoadMeter& meter);
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    void add_open(Instant began, Instant ended);
    void add_read(Instant began, Instant ended, uint64_t bytes);

   private:
    struct Call {
      Instant began;
      Instant ended;
      uint64_t bytes = 0;
    };

    void add(const Call& call);
    void hand_over(bool closing);
    void hand_over_alike(std::optional<Call>& call, AlikeCalls& calls) const;

    LoadMeter& meter_;
    std::optional<Duration> cpu_before_open_;
    bool has_read_ = false;
    // What has not been handed over yet.
    std::optional<Call> open_;
    std::optional<Call> first_read_;
    std::optional<Call> span_;  ///< From the first call to the last.
    Timeline::Slot work_;
  };

  /// Returns what was gathered, and starts again with times that count from `origin`. No call may be under
  /// way.
  ReadLoad take(Instant origin);

 private:
  void note_answer(Instant began, Instant ended);
  [[nodiscard]] double offset_of(Instant instant) const { return to_seconds(instant - origin_); }

  std::atomic<Instant> last_answer_;
  /// Asking for CPU time costs a system call, which beside a slow open is nothing.
  std::atomic<bool> opens_are_slow_{true};
  std::mutex mutex_;  ///< Guards the rest.
  Instant origin_ = Clock::now();
  std::optional<Instant> first_close_;
  ReadLoad load_;
};

}  // namespace feedbench

#pragma once

#include <condition_variable>
#include <span>
#include <thread>

#include "bench/context.hpp"
#include "bench/live_meter.hpp"

namespace feedbench {

/// A thread in each rank that reads the rank's `LiveMeter` once a second, at the same moment on all ranks.
/// The ranks of a host leave their counts in shared memory, and its leader posts their sum as a `LiveSample`.
/// A rank that cannot reach that memory posts its own. The thread makes no MPI call, and never waits for
/// storage or for the main thread.
class LiveSampler {
 public:
  /// Collective. Starts the thread. What `rank` refers to must outlive this object.
  explicit LiveSampler(const Rank& rank);
  LiveSampler(const LiveSampler&) = delete;
  LiveSampler& operator=(const LiveSampler&) = delete;
  ~LiveSampler() { stop(); }

  [[nodiscard]] LiveMeter& meter() { return meter_; }
  /// Collective. Ends the thread, and posts the last sample.
  void finish();

 private:
  struct Slot;

  /// Collective. Sets `own_slot_` and `posted_slots_`.
  void share_slots(const Topology& topology);
  void sample_every_second();
  /// Returns false, and at once, when the thread is to end.
  bool wait_until(Instant deadline);
  /// Leaves this rank's counts in its slot, as those of that second, and returns its sample.
  LiveSample publish(uint64_t second);
  void wait_for_slots(uint64_t second);
  /// Posts this rank's sample, with the counts of all ranks for which it posts.
  void post_sum(LiveSample sample) const;
  void stop();

  Cluster& cluster_;
  EventSink& events_;
  LiveMeter meter_;
  SharedMemory memory_;
  Slot* own_slot_ = nullptr;      ///< Null unless another rank posts for this one.
  std::span<Slot> posted_slots_;  ///< Those of the other ranks for which this one posts.
  Instant origin_;

  std::mutex mutex_;  ///< Guards `is_stopping_`.
  std::condition_variable stop_asked_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace feedbench

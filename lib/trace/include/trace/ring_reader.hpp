#pragma once

#include "base/clock.hpp"
#include "trace/file.hpp"
#include "trace/ring.hpp"

namespace feedbench::trace {

/// The recorder's side of a `Ring`, which it makes and owns. One thread at a time may use it.
class RingReader {
 public:
  /// Throws an Error when the memory cannot be had.
  RingReader();
  RingReader(const RingReader&) = delete;
  RingReader& operator=(const RingReader&) = delete;
  ~RingReader();

  [[nodiscard]] Ring& ring() const { return *ring_; }
  /// The value of `kRingVariable`, with which this user's processes find the ring.
  [[nodiscard]] std::string address() const;

  /// Visits the events that have been added since the last call. It stops at a slot that is still being
  /// filled. One that has been so for `patience`, or that holds up half of the ring, is counted as lost: its
  /// process was killed or stopped.
  void drain(const EventVisitor& visit, Duration patience);
  /// The events that were lost since the last call.
  uint64_t take_lost_events();

 private:
  /// Visits the event at `position_` and moves on, unless it is not there yet.
  bool take_event(const EventVisitor& visit);
  /// Whether to give up on the slot at `position_`.
  bool is_abandoned(uint64_t reserved, Duration patience);

  int segment_;
  Ring* ring_ = nullptr;
  uint64_t position_ = 0;
  /// Slots below this were reserved by `waiting_since_` at the latest.
  uint64_t waited_for_ = 0;
  Instant waiting_since_;
  std::string text_;
};

}  // namespace feedbench::trace

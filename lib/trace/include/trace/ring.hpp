#pragma once

// The shared memory through which a job's events reach the recorder. The job therefore makes no I/O for its
// trace, and what it has noted survives its being killed. The preloaded library includes this too, so it may
// need no library to link.
//
// Any thread of any process takes slots by moving `reserved`, fills them, and stamps them with their
// positions. The recorder alone reads them, in order, and moves `consumed`. A writer takes no lock and never
// waits, so it may run in a signal handler: where the ring is full it only counts its event as lost.

#include <algorithm>
#include <atomic>
#include <cstring>

#include "trace/event.hpp"

namespace feedbench::trace {

/// The environment variable that has the id of the ring's System V segment, a colon, and its token.
constexpr const char* kRingVariable = "FEEDBENCH_RECORDING";
/// The environment variable that has the entry for PYTHONPATH.
constexpr const char* kPythonHookVariable = "FEEDBENCH_PYTHON_HOOK";

/// An event without its text, which fills the slots that follow.
struct PackedEvent {
  EventKind kind;
  uint16_t text_bytes;
  uint32_t process;
  uint32_t thread;
  uint64_t start;
  uint64_t duration;
  EventValues values;
} __attribute__((packed));

/// One cache line.
struct alignas(64) Slot {
  static constexpr size_t kBytes = 60;

  std::atomic<uint32_t> stamp;  ///< From `stamp_of`, once the bytes are there.
  std::array<char, kBytes> bytes;
};
static_assert(sizeof(Slot) == 64 && sizeof(PackedEvent) <= Slot::kBytes);

/// It differs between the laps of the ring, between an event and its text, and from new memory.
constexpr uint32_t stamp_of(uint64_t position, bool is_text) {
  return static_cast<uint32_t>(((position + 1) * 2) + (is_text ? 1 : 0));
}

constexpr uint64_t slots_for(size_t text_bytes) {
  return 1 + ((text_bytes + Slot::kBytes - 1) / Slot::kBytes);
}

/// It lies in memory that starts as zeros, and is never constructed.
struct Ring {
  /// 32 MiB, which a job that does nothing but read from the page cache fills in about 0.2 s.
  static constexpr uint64_t kSlots = uint64_t{1} << 19U;

  uint64_t token;  ///< Random. It tells the ring from a later segment that has been given the same id.
  // Each of these has a cache line, since different threads write to them.
  alignas(64) std::atomic<bool> is_closed;  ///< The recording has ended.
  alignas(64) std::atomic<uint64_t> reserved;
  alignas(64) std::atomic<uint64_t> consumed;
  alignas(64) std::atomic<uint64_t> lost_events;
  alignas(64) std::atomic<uint64_t> handles_given;
  std::array<Slot, kSlots> slots;

  Slot& slot_at(uint64_t position) { return slots[position % kSlots]; }

  /// Adds an event, whose text is cut to `kLongestText`.
  void add(const Event& event) {
    const size_t text_bytes = std::min(event.text.size(), kLongestText);
    const uint64_t count = slots_for(text_bytes);
    uint64_t first = reserved.load(std::memory_order_relaxed);
    do {
      if (first + count > consumed.load(std::memory_order_acquire) + kSlots) {
        lost_events.fetch_add(1, std::memory_order_relaxed);
        return;
      }
    } while (!reserved.compare_exchange_weak(first, first + count, std::memory_order_relaxed));

    for (uint64_t part = 1; part < count; ++part) {
      const size_t from = (part - 1) * Slot::kBytes;
      fill(first + part, event.text.data() + from, std::min(Slot::kBytes, text_bytes - from), true);
    }
    // The event's own slot comes last, so that its stamp stands for its text too.
    const PackedEvent packed{.kind = event.kind,
                             .text_bytes = static_cast<uint16_t>(text_bytes),
                             .process = event.process,
                             .thread = event.thread,
                             .start = event.start,
                             .duration = event.duration,
                             .values = event.values};
    fill(first, &packed, sizeof packed, false);
  }

 private:
  void fill(uint64_t position, const void* bytes, size_t count, bool is_text) {
    Slot& slot = slot_at(position);
    std::memcpy(slot.bytes.data(), bytes, count);
    slot.stamp.store(stamp_of(position, is_text), std::memory_order_release);
  }
};

}  // namespace feedbench::trace

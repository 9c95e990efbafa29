#include "trace/ring_reader.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/random.hpp"

namespace feedbench::trace {

// A file of /dev/shm would take from the little that a container gives PyTorch there, and would outlive a
// recorder that is killed. A memfd counts against `ulimit -f`. A System V segment does neither, and Linux
// lets processes attach one that is already marked for removal.
RingReader::RingReader() : segment_(shmget(IPC_PRIVATE, sizeof(Ring), S_IRUSR | S_IWUSR)) {
  constexpr const char* kWhat = "32 MiB of System V shared memory for the recording";
  if (segment_ < 0) throw system_failure("make", kWhat);
  void* const attached = shmat(segment_, nullptr, 0);
  shmctl(segment_, IPC_RMID, nullptr);
  if (attached == MAP_FAILED) throw system_failure("attach", kWhat);
  ring_ = static_cast<Ring*>(attached);
  ring_->token = fresh_seed();
}

RingReader::~RingReader() { shmdt(ring_); }

std::string RingReader::address() const { return fmt::format("{}:{}", segment_, ring_->token); }

bool RingReader::take_event(const EventVisitor& visit) {
  const Slot& slot = ring_->slot_at(position_);
  if (slot.stamp.load(std::memory_order_acquire) != stamp_of(position_, /*is_text=*/false)) return false;
  PackedEvent packed{};
  std::memcpy(&packed, slot.bytes.data(), sizeof packed);
  // The job can write anything to this memory.
  if (static_cast<unsigned>(packed.kind) >= kEventKinds || packed.text_bytes > kLongestText) return false;

  const uint64_t slots = slots_for(packed.text_bytes);
  text_.clear();
  for (uint64_t part = 1; part < slots; ++part)
    text_.append(ring_->slot_at(position_ + part).bytes.data(), Slot::kBytes);
  position_ += slots;
  visit({.kind = packed.kind,
         .process = packed.process,
         .thread = packed.thread,
         .start = packed.start,
         .duration = packed.duration,
         .values = packed.values,
         .text = Bytes(text_).substr(0, packed.text_bytes)});
  return true;
}

bool RingReader::is_abandoned(uint64_t reserved, Duration patience) {
  if (position_ >= waited_for_) {
    waited_for_ = reserved;
    waiting_since_ = Clock::now();
  }
  // A writer that has only just taken its slot gets a moment even when the ring is filling up.
  const bool is_filling_up = reserved - position_ > Ring::kSlots / 2;
  return Clock::now() - waiting_since_ >= (is_filling_up ? patience / 20 : patience);
}

void RingReader::drain(const EventVisitor& visit, Duration patience) {
  // Writers read `consumed` for every event, so it moves only now and then.
  constexpr uint64_t kSlotsFreedAtOnce = 4096;
  const uint64_t reserved = std::min(ring_->reserved.load(), position_ + Ring::kSlots);
  while (position_ < reserved) {
    const bool was_there = take_event(visit);
    if (!was_there) {
      const bool gives_up = is_abandoned(reserved, patience);
      if (!gives_up) break;
      if (ring_->slot_at(position_).stamp != stamp_of(position_, /*is_text=*/true)) ++ring_->lost_events;
      ++position_;
    }
    if (position_ >= ring_->consumed.load(std::memory_order_relaxed) + kSlotsFreedAtOnce)
      ring_->consumed.store(position_, std::memory_order_release);
  }
}

uint64_t RingReader::take_lost_events() { return ring_->lost_events.exchange(0); }

}  // namespace feedbench::trace

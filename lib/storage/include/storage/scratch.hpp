#pragma once

#include <cstdlib>
#include <memory>

#include "base/bytes.hpp"
#include "storage/alignment.hpp"

namespace feedbench {

/// Aligned memory that grows on demand, and loses its contents when it does.
class Scratch {
 public:
  /// The first `size` bytes. They are valid until a call asks for more than any before it.
  Buffer get(uint64_t size) {
    if (size > capacity_) {
      const uint64_t wanted = align_up(size, kMostAlignment);
      memory_.reset(static_cast<char*>(std::aligned_alloc(kMostAlignment, wanted)));
      capacity_ = memory_ ? wanted : 0;
      if (!memory_) throw std::bad_alloc();
    }
    return {memory_.get(), size};
  }

  [[nodiscard]] uint64_t capacity() const { return capacity_; }

 private:
  struct Free {
    void operator()(char* memory) const { std::free(memory); }
  };
  std::unique_ptr<char, Free> memory_;
  uint64_t capacity_ = 0;
};

/// The one buffer that all of a thread's I/O passes through, so that it stays in the CPU's cache. The
/// thread's next call gives out the same memory, or frees it.
Buffer thread_scratch(uint64_t size);

/// Leaves this thread's buffer to the next thread that needs one, so call it before a long wait. A rank then
/// has only as many buffers as it has threads reading at once, and those are more often in the cache. The
/// thread must be done with the bytes of its last `Piece`.
void give_up_thread_scratch();

}  // namespace feedbench

#pragma once

#include "base/bytes.hpp"

namespace feedbench {

/// Like `Scratch`, for memory that may be that of direct I/O. The kernel pins, maps and releases each page of
/// such a request, which with pages of 4 KiB is half of its work. So this memory lies in transparent huge
/// pages, where the host allows them. Small buffers of all threads share such pages, which the process keeps.
class DirectScratch {
 public:
  DirectScratch() = default;
  DirectScratch(const DirectScratch&) = delete;
  DirectScratch& operator=(const DirectScratch&) = delete;
  ~DirectScratch() { release(); }

  /// The first `size` bytes, aligned for O_DIRECT. They are valid, and keep their contents, until a call asks
  /// for more than any before it. Throws `std::bad_alloc`.
  Buffer get(uint64_t size);

 private:
  void release();

  Buffer memory_;
};

}  // namespace feedbench

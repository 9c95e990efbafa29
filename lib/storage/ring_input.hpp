#pragma once

// Direct reads with several requests in flight on one file, through io_uring.

#include <atomic>
#include <mutex>
#include <vector>

#include "storage/storage.hpp"

namespace feedbench {

class Ring;

/// Keeps the rings of closed files for the next files, since a ring is costly to set up. Any thread may call
/// it.
class RingPool {
 public:
  /// Sets up no ring yet.
  explicit RingPool(uint64_t queue_depth);
  RingPool(const RingPool&) = delete;
  RingPool& operator=(const RingPool&) = delete;
  ~RingPool();

  /// An idle ring or a new one. Throws `kUnsupported` if the kernel refuses to make one.
  std::unique_ptr<Ring> take();
  /// Takes back a ring, whose queue must be empty.
  void give_back(std::unique_ptr<Ring> ring);

 private:
  uint64_t queue_depth_;
  std::mutex mutex_;  ///< Guards the members below.
  std::vector<std::unique_ptr<Ring>> idle_;
  /// They are never used again, but are kept because the kernel may still write to their buffers.
  std::vector<std::unique_ptr<Ring>> broken_;
};

/// Opens a file with O_DIRECT, and reads ahead within the selected range up to the pool's queue depth. `pool`
/// and `assumed_alignment`, which is as in `PosixInput`, must outlive the result.
std::unique_ptr<Input> ring_input(const std::string& path, std::atomic<uint64_t>& assumed_alignment,
                                  RingPool& pool);

}  // namespace feedbench

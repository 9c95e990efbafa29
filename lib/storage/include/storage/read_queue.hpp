#pragma once

// Many small reads in flight from one thread, each of which has its own time.

#include <span>
#include <vector>

#include "base/clock.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// What a queue reads. It is fixed when the queue is opened.
struct QueueShape {
  std::vector<std::string> paths;  ///< The files.
  uint32_t slots = 1;              ///< The most reads in flight. Each slot has a buffer of its own.
  uint32_t read_bytes = 0;         ///< Of every read. It and each offset are multiples of 4 KiB.
};

/// A read that is asked of a queue.
struct QueuedRead {
  uint32_t slot = 0;
  uint32_t file = 0;  ///< An index into `QueueShape::paths`.
  uint64_t offset = 0;
};

/// A read that has completed.
struct FinishedRead {
  QueuedRead read;
  Bytes bytes;  ///< Fewer than were asked for if the file has ended. Valid until the slot is submitted again.
  Instant began;
  Instant ended;
};

/// Reads that are submitted now and complete later, in any order. One thread uses a queue at a time, and its
/// Storage must outlive it. The destructor waits for the reads in flight.
class ReadQueue {
 public:
  /// The deadline of a wait that only a read ends.
  static constexpr Instant kNoDeadline = Instant::max();

  virtual ~ReadQueue() = default;
  /// Adds a read, which starts at the next `wait` or sooner. Its slot must have no read in flight.
  virtual void submit(const QueuedRead& read) = 0;
  /// Waits until a read has completed or the deadline has come, and returns those that have completed. It may
  /// return none before the deadline. The result is valid until the next `wait`. Throws if a read has failed,
  /// and the only thing left to do then is to destroy the queue.
  virtual std::span<const FinishedRead> wait(Instant deadline) = 0;
  /// Whether each read in flight takes a thread.
  [[nodiscard]] virtual bool uses_threads() const { return false; }
};

/// Reads a file from `read.offset` on, and returns how many bytes of `out` it has filled. That is all of them
/// unless the file ends. Many threads call it at once.
using BlockingRead = std::function<uint64_t(const QueuedRead& read, Buffer out)>;

/// A queue for storage whose reads block. It starts a thread whenever a read finds none idle.
std::unique_ptr<ReadQueue> threaded_queue(const QueueShape& shape, BlockingRead read);

}  // namespace feedbench

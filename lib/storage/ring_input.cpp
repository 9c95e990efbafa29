#include "ring_input.hpp"

#include <fcntl.h>
#include <liburing.h>

#include <deque>
#include <tuple>

#include "base/advice.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "direct_scratch.hpp"
#include "posix_input.hpp"
#include "storage/posix.hpp"

namespace feedbench {

/// An io_uring and its buffers: a queue of reads that complete in any order, and are returned in the order in
/// which they were pushed. One thread uses it at a time.
class Ring {
 public:
  struct Read {
    uint64_t start = 0;  ///< The offset in the file.
    Buffer buffer;
    std::optional<int> result;  ///< Once it has completed: a count of bytes, or a negated errno.
  };

  explicit Ring(uint64_t queue_depth) : buffers_(queue_depth) {
    const int status = io_uring_queue_init(static_cast<unsigned>(queue_depth), &ring_, 0);
    if (status != 0) {
      errno = -status;
      throw failure(ErrorCode::kUnsupported, system_failure("set up", "io_uring").cause,
                    "set " + as_setting("reader.io_depth=1") + ", or raise ulimit -l");
    }
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { io_uring_queue_exit(&ring_); }

  [[nodiscard]] bool full() const { return queue_.size() == buffers_.size(); }
  [[nodiscard]] bool empty() const { return queue_.empty(); }
  /// Whether the kernel has refused a call for good. The reads that were in flight then have its error.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

  /// Queues a read, which the next `pop` submits. The ring must not be full.
  void push(int descriptor, uint64_t start, uint64_t size) {
    // Reads leave the queue in order, so the buffers come free in turn.
    DirectScratch& memory = buffers_[reads_pushed_ % buffers_.size()];
    ++reads_pushed_;
    const Buffer buffer = memory.get(size);
    queue_.push_back({.start = start, .buffer = buffer});
    io_uring_sqe* submission = io_uring_get_sqe(&ring_);
    io_uring_prep_read(submission, descriptor, buffer.data(), static_cast<unsigned>(size), start);
    io_uring_sqe_set_data(submission, &queue_.back());
  }

  /// Submits what was pushed, and waits for the oldest read, whose buffer is valid until the next `push`. The
  /// ring must not be empty.
  Read pop() {
    while (!is_broken_ && (has_unsubmitted() || !queue_.front().result)) submit_or_wait();
    const Read oldest = queue_.front();
    queue_.pop_front();
    return oldest;
  }

 private:
  bool has_unsubmitted() { return io_uring_sq_ready(&ring_) > 0; }

  /// Submits reads if any are unsubmitted, and otherwise waits for a completion.
  void submit_or_wait() {
    constexpr std::chrono::milliseconds kBusyKernelPause(1);
    int status = 0;
    if (has_unsubmitted()) {
      status = io_uring_submit(&ring_);
    } else {
      io_uring_cqe* completion = nullptr;
      status = io_uring_wait_cqe(&ring_, &completion);
    }
    collect_completions();
    if (status == -EAGAIN || status == -EBUSY) {
      sleep_until(Clock::now() + kBusyKernelPause);
    } else if (status < 0 && status != -EINTR) {
      is_broken_ = true;
      for (Read& read : queue_) {
        if (!read.result) read.result = status;
      }
    }
  }

  /// Stores the result of each read that has completed, without waiting.
  void collect_completions() {
    while (true) {
      io_uring_cqe* completion = nullptr;
      const int status = io_uring_peek_cqe(&ring_, &completion);
      if (status != 0) return;
      auto* read = static_cast<Read*>(io_uring_cqe_get_data(completion));
      read->result = completion->res;
      io_uring_cqe_seen(&ring_, completion);
    }
  }

  bool is_broken_ = false;
  io_uring ring_{};
  std::vector<DirectScratch> buffers_;
  std::deque<Read> queue_;  ///< The kernel holds pointers to its elements, which a deque does not move.
  uint64_t reads_pushed_ = 0;
};

namespace {

class RingInput final : public PosixInput {
 public:
  RingInput(const std::string& path, std::atomic<uint64_t>& assumed_alignment, RingPool& pool)
      : PosixInput(path, &assumed_alignment), pool_(pool), ring_(pool.take()) {}
  RingInput(const RingInput&) = delete;
  RingInput& operator=(const RingInput&) = delete;
  ~RingInput() override {
    drop_read_ahead();
    pool_.give_back(std::move(ring_));
  }

  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    PosixInput::select(offset, length, piece_size);
    drop_read_ahead();
  }

  Piece next() override {
    if (position_ >= end_) return {};
    while (!ring_->full() && !ring_->is_broken() && read_ahead_end_ < end_) {
      const uint64_t size = request_size(read_ahead_end_);
      ring_->push(file_.get(), read_ahead_end_, size);
      read_ahead_end_ += size;
    }
    // Only a broken ring is empty here, and pread then takes over.
    if (ring_->empty()) return PosixInput::next();
    const Ring::Read done = ring_->pop();
    const int result = done.result.value_or(0);
    if (needs_wider_alignment(result)) {
      widen_alignment();
      drop_read_ahead();
      return next();
    }
    const Piece piece = finish_read(done.buffer.data(), done.start, result);
    // After a short read, the requests behind it would leave a gap.
    if (piece.transferred < done.buffer.size()) drop_read_ahead();
    return piece;
  }

 private:
  /// Waits for the reads in flight and discards them, so that reading starts again at the current position.
  void drop_read_ahead() {
    while (!ring_->empty()) ring_->pop();
    read_ahead_end_ = align_down(position_, alignment_);
  }

  RingPool& pool_;
  std::unique_ptr<Ring> ring_;
  uint64_t read_ahead_end_ = 0;  ///< The offset at which the next read to be pushed starts.
};

/// Setting up a ring proves too little: Linux 5.1 to 5.5 have rings and lack their plain read, and a sandbox
/// may forbid only the call that submits.
bool ring_can_read() {
  try {
    const Descriptor zeros = open_file("/dev/zero", O_RDONLY);
    Ring trial(1);
    trial.push(zeros.get(), /*start=*/0, /*size=*/1);
    return trial.pop().result == 1;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::unique_ptr<Input> ring_input(const std::string& path, std::atomic<uint64_t>& assumed_alignment,
                                  RingPool& pool) {
  return std::make_unique<RingInput>(path, assumed_alignment, pool);
}

RingPool::RingPool(uint64_t queue_depth) : queue_depth_(queue_depth) {}

RingPool::~RingPool() {
  // Their buffers must never go to another reader.
  for (std::unique_ptr<Ring>& ring : broken_) std::ignore = ring.release();
}

std::unique_ptr<Ring> RingPool::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Ring>(queue_depth_);
  auto ring = std::move(idle_.back());
  idle_.pop_back();
  return ring;
}

void RingPool::give_back(std::unique_ptr<Ring> ring) {
  const std::lock_guard lock(mutex_);
  if (ring->is_broken()) {
    broken_.push_back(std::move(ring));
  } else {
    idle_.push_back(std::move(ring));
  }
}

bool io_uring_allowed() {
  static const bool is_allowed = ring_can_read();
  return is_allowed;
}

}  // namespace feedbench

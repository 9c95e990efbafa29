// Direct reads with several requests in flight, through io_uring.

#include <liburing.h>

#include <deque>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "posix_input.hpp"
#include "scratch.hpp"

namespace feedbench {

/// A queue of reads that finish in any order and are handed out in the order asked.
class Ring {
 public:
  struct Request {
    uint64_t start;
    Buffer buffer;
    std::optional<int> result;
  };

  explicit Ring(uint64_t depth) : buffers_(depth) {
    errno = -io_uring_queue_init(static_cast<unsigned>(depth), &ring_, 0);
    if (errno != 0)
      throw failure(ErrorCode::kUnsupported, system_failure("set up", "io_uring").cause,
                    "set reader.io_depth=1, or raise ulimit -l");
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { io_uring_queue_exit(&ring_); }

  [[nodiscard]] bool full() const { return queue_.size() == buffers_.size(); }
  [[nodiscard]] bool empty() const { return queue_.empty(); }

  void push(int fd, uint64_t start, uint64_t size) {
    Request& request =
        queue_.emplace_back(Request{start, buffers_[pushed_++ % buffers_.size()].get(size), {}});
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    io_uring_prep_read(entry, fd, request.buffer.data(), static_cast<unsigned>(size), start);
    io_uring_sqe_set_data(entry, &request);
  }

  /// Submits what was pushed, and waits for the oldest. Its buffer is valid until the next push.
  Request pop() {
    while (!is_broken_ && (!queue_.front().result || io_uring_sq_ready(&ring_) > 0)) enter();
    const Request request = queue_.front();
    queue_.pop_front();
    return request;
  }

  /// The kernel has refused a call for good. It may still write to the buffers, so they are not used again.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  /// Makes one call on the kernel, and takes the results that are there.
  void enter() {
    io_uring_cqe* done = nullptr;
    const int status =
        io_uring_sq_ready(&ring_) > 0 ? io_uring_submit(&ring_) : io_uring_wait_cqe(&ring_, &done);
    while (io_uring_peek_cqe(&ring_, &done) == 0) {
      static_cast<Request*>(io_uring_cqe_get_data(done))->result = done->res;
      io_uring_cqe_seen(&ring_, done);
    }
    if (status == -EAGAIN || status == -EBUSY)
      return sleep_until(Clock::now() + std::chrono::milliseconds(1));
    if (status >= 0 || status == -EINTR) return;
    is_broken_ = true;
    for (Request& request : queue_) request.result = request.result.value_or(status);
  }

  bool is_broken_ = false;
  io_uring ring_{};
  std::vector<Scratch> buffers_;
  std::deque<Request> queue_;
  uint64_t pushed_ = 0;
};

namespace {

class RingInput final : public PosixInput {
 public:
  RingInput(const std::string& path, RingPool& pool)
      : PosixInput(path, true), pool_(pool), ring_(pool.take()) {}
  RingInput(const RingInput&) = delete;
  RingInput& operator=(const RingInput&) = delete;
  ~RingInput() override {
    restart();
    pool_.give_back(std::move(ring_));
  }

  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    PosixInput::select(offset, length, piece_size);
    restart();
  }

  Piece next() override {
    if (position_ >= end_) return {};
    while (!ring_->full() && !ring_->is_broken() && requested_ < end_) {
      const uint64_t size = request_size(requested_);
      ring_->push(file_.get(), requested_, size);
      requested_ += size;
    }
    if (ring_->empty()) return PosixInput::next();
    const Ring::Request done = ring_->pop();
    const Piece piece = finish_read(done.buffer.data(), done.start, done.result.value_or(0));
    // After a short read, the requests behind it would leave a gap.
    if (piece.transferred < done.buffer.size()) restart();
    return piece;
  }

 private:
  void restart() {
    while (!ring_->empty()) ring_->pop();
    requested_ = align_down(position_);
  }

  RingPool& pool_;
  std::shared_ptr<Ring> ring_;
  uint64_t requested_ = 0;
};

}  // namespace

std::unique_ptr<Input> RingPool::open(const std::string& path) {
  return std::make_unique<RingInput>(path, *this);
}

std::shared_ptr<Ring> RingPool::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_shared<Ring>(depth_);
  auto ring = std::move(idle_.back());
  idle_.pop_back();
  return ring;
}

void RingPool::give_back(std::shared_ptr<Ring> ring) {
  const std::lock_guard lock(mutex_);
  if (ring->is_broken()) {
    broken_.push_back(std::move(ring));
  } else {
    idle_.push_back(std::move(ring));
  }
}

bool io_uring_allowed() {
  try {
    const Ring trial(1);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace feedbench

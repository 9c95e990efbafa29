#include "posix_queue.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <liburing.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <tuple>

#include "direct_scratch.hpp"
#include "posix_input.hpp"
#include "storage/alignment.hpp"
#include "storage/posix.hpp"

namespace feedbench {
namespace {

/// The open files of a queue.
class QueueFiles {
 public:
  QueueFiles(Strings paths, bool direct) : paths_(std::move(paths)), direct_(direct) {
    for (const std::string& path : paths_) {
      Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | (direct ? O_DIRECT : 0)));
      if (!file) throw read_failure("open", path, direct);
      // Read-ahead would load the storage with bytes that nobody has asked for.
      if (!direct) posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
      files_.push_back(std::move(file));
    }
  }

  [[nodiscard]] int descriptor_of(const QueuedRead& read) const { return files_[read.file].get(); }

  [[nodiscard]] Error failure_of(const QueuedRead& read, int error_number) const {
    const std::string action = fmt::format("read at offset {} of", read.offset);
    errno = error_number;
    return read_failure(action, paths_[read.file], direct_);
  }

  /// A `BlockingRead`.
  [[nodiscard]] uint64_t read_now(const QueuedRead& read, Buffer out) const {
    while (true) {
      const ssize_t got = pread(descriptor_of(read), out.data(), out.size(), static_cast<off_t>(read.offset));
      if (got >= 0) return got;
      if (errno != EINTR) throw failure_of(read, errno);
    }
  }

 private:
  Strings paths_;
  bool direct_;
  std::vector<Descriptor> files_;
};

/// Returns 0 or a negated errno.
int set_up_ring(io_uring& ring, unsigned entries) {
#ifdef IORING_SETUP_COOP_TASKRUN
  // Since Linux 5.19, a completion need not interrupt the thread, which will ask for it soon.
  const int status =
      io_uring_queue_init(entries, &ring, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
  if (status != -EINVAL) return status;
#endif
  return io_uring_queue_init(entries, &ring, 0);
}

class RingQueue final : public ReadQueue {
 public:
  RingQueue(const QueueShape& shape, bool direct)
      : files_(shape.paths, direct),
        read_bytes_(shape.read_bytes),
        buffers_(memory_->get(uint64_t{shape.slots} * read_bytes_)),
        slots_(shape.slots) {
    const int status = set_up_ring(ring_, shape.slots);
    if (status != 0) {
      errno = -status;
      throw failure(ErrorCode::kUnsupported, system_failure("set up", "io_uring").cause,
                    "keep fewer reads in flight, or raise ulimit -l");
    }
    // This spares the kernel pinning the pages at each read. It counts against ulimit -l, and so may fail.
    const iovec all{.iov_base = buffers_.data(), .iov_len = buffers_.size()};
    has_registered_buffers_ = io_uring_register_buffers(&ring_, &all, 1) == 0;
    // Where a file system's reads block, each takes a kernel thread, of which there are only four for each
    // CPU by default. Kernels before Linux 5.15 keep that limit.
    std::array<unsigned, 2> most_workers{shape.slots, 0};
    io_uring_register_iowq_max_workers(&ring_, most_workers.data());
  }
  RingQueue(const RingQueue&) = delete;
  RingQueue& operator=(const RingQueue&) = delete;

  ~RingQueue() override {
    // The kernel may still write to the buffers of reads that could not be awaited.
    if (!await_reads_in_flight()) std::ignore = memory_.release();
    io_uring_queue_exit(&ring_);
  }

  void submit(const QueuedRead& read) override {
    FinishedRead& slot = slots_[read.slot];
    slot.read = read;
    unstarted_.push_back(&slot);
    io_uring_sqe* submission = io_uring_get_sqe(&ring_);
    const int file = files_.descriptor_of(read);
    if (has_registered_buffers_) {
      io_uring_prep_read_fixed(submission, file, buffer_of(read), read_bytes_, read.offset, 0);
    } else {
      io_uring_prep_read(submission, file, buffer_of(read), read_bytes_, read.offset);
    }
    io_uring_sqe_set_data(submission, &slot);
    ++in_flight_;
  }

  std::span<const FinishedRead> wait(Instant deadline) override {
    const Instant now = Clock::now();
    for (FinishedRead* slot : unstarted_) slot->began = now;
    unstarted_.clear();
    const int status = submit_and_wait(collected_.empty() ? deadline : now);
    if (is_fatal(status)) {
      errno = -status;
      throw system_failure("read through", "io_uring");
    }
    if (status == -EAGAIN || status == -EBUSY) sleep_until(Clock::now() + kBusyKernelPause);
    collect_finished();
    returned_.clear();
    while (!collected_.empty() && returned_.size() < kMostReturned) {
      returned_.push_back(collected_.front());
      collected_.pop_front();
    }
    return returned_;
  }

 private:
  /// Reads often complete in bursts. If the caller went through a whole one before the next reads were
  /// started, the device would stand idle meanwhile.
  static constexpr size_t kMostReturned = 4;
  static constexpr std::chrono::microseconds kBusyKernelPause{100};

  /// Whether the kernel has refused a call for good.
  static bool is_fatal(int status) {
    return status < 0 && status != -ETIME && status != -EINTR && status != -EAGAIN && status != -EBUSY;
  }

  [[nodiscard]] char* buffer_of(const QueuedRead& read) const {
    return &buffers_[uint64_t{read.slot} * read_bytes_];
  }

  /// Returns a negated errno if the kernel has done less than both.
  int submit_and_wait(Instant deadline) {
    if (deadline == kNoDeadline) return io_uring_submit_and_wait(&ring_, 1);
    const int status = io_uring_submit(&ring_);
    const Duration left = deadline - Clock::now();
    if (status < 0 || left <= Duration::zero()) return status;
    __kernel_timespec timeout{.tv_sec = left.count() / std::nano::den,
                              .tv_nsec = left.count() % std::nano::den};
    io_uring_cqe* first = nullptr;
    return io_uring_wait_cqe_timeout(&ring_, &first, &timeout);
  }

  void collect_finished() {
    const size_t earlier = collected_.size();
    io_uring_cqe* completion = nullptr;
    while (io_uring_peek_cqe(&ring_, &completion) == 0) {
      FinishedRead& slot = *static_cast<FinishedRead*>(io_uring_cqe_get_data(completion));
      const int result = completion->res;
      io_uring_cqe_seen(&ring_, completion);
      --in_flight_;
      if (result < 0) throw files_.failure_of(slot.read, -result);
      slot.bytes = Bytes(buffer_of(slot.read), result);
      collected_.push_back(slot);
    }
    const Instant now = Clock::now();
    for (size_t place = earlier; place < collected_.size(); ++place) collected_[place].ended = now;
  }

  /// Returns false if the kernel does not let it.
  bool await_reads_in_flight() {
    size_t started = in_flight_ - io_uring_sq_ready(&ring_);
    while (started > 0) {
      io_uring_cqe* completion = nullptr;
      const int status = io_uring_wait_cqe(&ring_, &completion);
      if (is_fatal(status)) return false;
      if (status != 0) continue;
      io_uring_cqe_seen(&ring_, completion);
      --started;
    }
    return true;
  }

  QueueFiles files_;
  uint32_t read_bytes_;
  std::unique_ptr<DirectScratch> memory_ = std::make_unique<DirectScratch>();
  Buffer buffers_;  ///< Those of all slots, one after another.
  bool has_registered_buffers_ = false;
  io_uring ring_{};
  std::vector<FinishedRead> slots_;       ///< The latest read of each. The kernel holds pointers to them.
  std::vector<FinishedRead*> unstarted_;  ///< Those that were submitted since the last `wait`.
  std::deque<FinishedRead> collected_;    ///< They have completed, and have not been returned yet.
  std::vector<FinishedRead> returned_;
  size_t in_flight_ = 0;
};

}  // namespace

std::unique_ptr<ReadQueue> posix_queue(const QueueShape& shape, bool direct) {
  if (io_uring_allowed()) return std::make_unique<RingQueue>(shape, direct);
  const auto files = std::make_shared<QueueFiles>(shape.paths, direct);
  return threaded_queue(shape,
                        [files](const QueuedRead& read, Buffer out) { return files->read_now(read, out); });
}

}  // namespace feedbench

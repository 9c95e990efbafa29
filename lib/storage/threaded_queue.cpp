#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "storage/read_queue.hpp"
#include "storage/scratch.hpp"

namespace feedbench {
namespace {

class ThreadedQueue final : public ReadQueue {
 public:
  ThreadedQueue(const QueueShape& shape, BlockingRead read)
      : read_(std::move(read)),
        read_bytes_(shape.read_bytes),
        buffers_(memory_.get(uint64_t{shape.slots} * shape.read_bytes)) {}

  void submit(const QueuedRead& read) override {
    if (in_flight_ == threads_.size())
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    ++in_flight_;
    {
      const std::lock_guard lock(mutex_);
      submitted_.push_back(read);
    }
    has_submitted_.notify_one();
  }

  std::span<const FinishedRead> wait(Instant deadline) override {
    std::unique_lock lock(mutex_);
    has_finished_.wait_until(lock, deadline, [&] { return !finished_.empty() || error_; });
    if (error_) std::rethrow_exception(error_);
    returned_.clear();
    std::swap(returned_, finished_);
    in_flight_ -= returned_.size();
    return returned_;
  }

  [[nodiscard]] bool uses_threads() const override { return true; }

 private:
  /// The life of one thread.
  void serve(const std::stop_token& stop) {
    try {
      while (const std::optional<QueuedRead> read = take_submitted(stop)) perform(*read);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
      has_finished_.notify_one();
    }
  }

  /// Waits for a read. Nothing once the thread is to stop.
  std::optional<QueuedRead> take_submitted(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    has_submitted_.wait(lock, stop, [&] { return !submitted_.empty(); });
    if (stop.stop_requested()) return std::nullopt;
    const QueuedRead read = submitted_.front();
    submitted_.pop_front();
    return read;
  }

  void perform(const QueuedRead& read) {
    const Buffer buffer = buffers_.subspan(read.slot * read_bytes_, read_bytes_);
    const Instant began = Clock::now();
    const uint64_t filled = read_(read, buffer);
    const Instant ended = Clock::now();
    {
      const std::lock_guard lock(mutex_);
      finished_.push_back({.read = read, .bytes = {buffer.data(), filled}, .began = began, .ended = ended});
    }
    has_finished_.notify_one();
  }

  BlockingRead read_;
  uint64_t read_bytes_;
  Scratch memory_;
  Buffer buffers_;  ///< Those of all slots, one after another.
  size_t in_flight_ = 0;
  std::vector<FinishedRead> returned_;  ///< By the latest `wait`.

  std::mutex mutex_;  ///< Guards the next three members.
  std::deque<QueuedRead> submitted_;
  std::vector<FinishedRead> finished_;
  std::exception_ptr error_;
  std::condition_variable_any has_submitted_;
  std::condition_variable has_finished_;
  std::vector<std::jthread> threads_;  ///< Last, so that they end before all that they use.
};

}  // namespace

std::unique_ptr<ReadQueue> threaded_queue(const QueueShape& shape, BlockingRead read) {
  return std::make_unique<ThreadedQueue>(shape, std::move(read));
}

std::unique_ptr<ReadQueue> Storage::open_queue(const QueueShape& shape) {
  return threaded_queue(shape, [this, paths = shape.paths](const QueuedRead& read, Buffer out) {
    const auto input = open(paths[read.file], Access::kKnownRanges);
    // An object store does not know the size yet.
    const uint64_t size = input->size() > 0 ? input->size() : read.offset + out.size();
    const uint64_t offset = std::min(read.offset, size);
    input->select(offset, std::min<uint64_t>(out.size(), size - offset), out.size());
    uint64_t filled = 0;
    for (Piece piece = input->next(); !piece.bytes.empty(); piece = input->next())
      filled += piece.bytes.copy(out.data() + filled, piece.bytes.size());
    return filled;
  });
}

}  // namespace feedbench

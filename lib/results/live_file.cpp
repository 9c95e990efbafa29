#include "results/live_file.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/clock.hpp"
#include "live_target.hpp"
#include "results/console.hpp"

namespace feedbench {
namespace {

/// How long a final line is offered to a reader that has fallen behind, and at which intervals.
constexpr std::chrono::milliseconds kFinalLinePatience(500);
constexpr std::chrono::milliseconds kFinalLineRetryInterval(20);
/// The longest wait for the thread to write what is queued.
constexpr std::chrono::seconds kLiveFlushWait(1);
/// So many lines wait for a disk that has stalled: an hour's of one job.
constexpr size_t kMostQueuedLines = 3600;
constexpr const char* kStuckWrite = "a write did not return";

}  // namespace

struct LiveFile::Queue {
  struct Line {
    std::string text;
    bool is_final = false;
  };

  explicit Queue(const std::string& path) : target(path) {}

  void add(Line line) {
    const std::lock_guard lock(mutex);
    ++offered;
    if (lines.size() >= kMostQueuedLines && !line.is_final) {
      count_dropped(1, kStuckWrite);
      return;
    }
    lines.push_back(std::move(line));
    changed.notify_all();
  }

  /// It needs `mutex`.
  void count_dropped(uint64_t count, const std::string& reason) {
    if (dropped == 0) first_reason = reason;
    dropped += count;
  }

  void wait_until_empty() {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, kLiveFlushWait, [this] { return lines.empty(); });
  }

  /// Returns why the line was dropped, or the empty string.
  std::string deliver(const Line& line) {
    const Instant deadline = Clock::now() + kFinalLinePatience;
    for (;;) {
      std::string reason = target.write(line.text, line.is_final);
      if (reason.empty() || !line.is_final || Clock::now() >= deadline) return reason;
      sleep_until(Clock::now() + kFinalLineRetryInterval);
    }
  }

  /// The thread's work. A line stays in the queue while it is being written.
  void deliver_until_closed() {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [this] { return is_closed || !lines.empty(); });
      if (is_closed) return;
      const Line line = lines.front();
      lock.unlock();
      const std::string reason = deliver(line);
      lock.lock();
      lines.pop_front();
      if (!reason.empty()) count_dropped(1, reason);
      changed.notify_all();
    }
  }

  LiveTarget target;  ///< Once the thread runs, only it uses this.
  std::mutex mutex;   ///< Guards all that follows.
  std::condition_variable changed;
  std::deque<Line> lines;
  uint64_t offered = 0;
  uint64_t dropped = 0;
  std::string first_reason;
  bool is_closed = false;
};

LiveFile::LiveFile(const std::string& path) : path_(path), queue_(std::make_shared<Queue>(path)) {}

LiveFile::~LiveFile() {
  if (!thread_.joinable()) return;
  queue_->wait_until_empty();
  std::unique_lock lock(queue_->mutex);
  const bool is_stuck = !queue_->lines.empty();
  if (is_stuck) queue_->count_dropped(queue_->lines.size(), kStuckWrite);
  queue_->is_closed = true;
  queue_->changed.notify_all();
  if (queue_->dropped > 0) {
    log_.write(LogLevel::kWarning, "warning: --live-json {} lacks {} of {}: {}. No result is affected",
               printable(path_), queue_->dropped, counted(queue_->offered, "line"), queue_->first_reason);
  }
  lock.unlock();

  if (is_stuck) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void LiveFile::open(Verbosity verbosity) {
  if (thread_.joinable()) return;
  queue_->target.open();
  log_ = terminal_logger(verbosity);
  thread_ = std::thread([queue = queue_] { queue->deliver_until_closed(); });
}

void LiveFile::write(std::string line) { queue_->add({.text = std::move(line)}); }

void LiveFile::write_final(std::string line) {
  queue_->add({.text = std::move(line), .is_final = true});
  queue_->wait_until_empty();
}

uint64_t LiveFile::dropped() const {
  const std::lock_guard lock(queue_->mutex);
  return queue_->dropped;
}

}  // namespace feedbench

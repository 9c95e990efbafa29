#include "durable_chunks.hpp"

namespace feedbench::vector_search {

DurableChunks::DurableChunks(uint64_t first, Instant first_sync, Sync sync)
    : sync_(std::move(sync)), first_undone_(first), first_unwritten_(first), next_sync_(first_sync) {}

void DurableChunks::add(uint64_t number) {
  std::unique_lock lock(mutex_);
  ahead_.insert(number);
  while (ahead_.contains(first_unwritten_)) {
    ahead_.erase(first_unwritten_);
    ++first_unwritten_;
  }
  if (Clock::now() >= next_sync_) sync_written(lock);
}

void DurableChunks::sync_rest() {
  std::unique_lock lock(mutex_);
  sync_written(lock);
}

uint64_t DurableChunks::first_undone() const {
  const std::lock_guard lock(mutex_);
  return first_undone_;
}

void DurableChunks::sync_written(std::unique_lock<std::mutex>& lock) {
  constexpr int kPauseForEachSync = 20;
  constexpr Duration kLongestPause = std::chrono::minutes(1);
  const Chunks::Share written{.first = first_undone_, .end = first_unwritten_};
  if (written.first == written.end) return;
  next_sync_ = Instant::max();
  lock.unlock();
  const Instant began = Clock::now();
  sync_(written);
  const Instant ended = Clock::now();
  lock.lock();
  first_undone_ = written.end;
  next_sync_ = ended + std::min(kPauseForEachSync * (ended - began), kLongestPause);
}

}  // namespace feedbench::vector_search

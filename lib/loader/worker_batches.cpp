#include "worker_batches.hpp"

#include <algorithm>

namespace feedbench {
namespace {

std::vector<uint64_t> samples_by_worker(const Shard& shard) {
  return shard.samples_dealt_in_turn(std::min(shard.pass().workers, shard.extents()));
}

std::vector<uint64_t> tasks_by_worker(const Shard& shard) {
  std::vector<uint64_t> tasks;
  for (const uint64_t samples : samples_by_worker(shard))
    tasks.push_back(divide_up(samples, shard.pass().batch_size));
  return tasks;
}

}  // namespace

WorkerBatches::WorkerBatches(const LoaderSetup& setup, uint64_t prefetch_factor,
                             std::function<void(size_t)> wake_worker)
    : batch_size_(setup.shard.pass().batch_size),
      shuffle_buffer_(setup.reader.shuffle_buffer()),
      shuffle_initial_(setup.reader.shuffle_initial > 0 ? setup.reader.shuffle_initial : shuffle_buffer_),
      wake_worker_(std::move(wake_worker)),
      taken_(tasks_by_worker(setup.shard)),
      allowed_(taken_) {
  for (const uint64_t samples : samples_by_worker(setup.shard)) {
    workers_.push_back({.samples = samples});
    whole_batches_left_ += samples / batch_size_;
  }
  const uint64_t steps = setup.shard.pass().steps;
  batches_to_make_up_ = steps - std::min(steps, whole_batches_left_);
  while (!allowed_.at_end() && allowed_.position() < prefetch_factor * workers_.size()) allowed_.advance();
}

uint64_t WorkerBatches::samples_for(const Worker& worker, uint64_t tasks) const {
  const uint64_t used = tasks * batch_size_;
  const uint64_t held_back = std::min(shuffle_initial_ + used, shuffle_buffer_);
  return std::min(used + held_back, worker.samples);
}

uint64_t WorkerBatches::samples_wanted(size_t worker) const {
  return samples_for(workers_[worker], allowed_.passed(worker));
}

uint64_t WorkerBatches::samples_for_next_task(size_t worker) const {
  return samples_for(workers_[worker], workers_[worker].tasks_done + 1);
}

void WorkerBatches::note_read(size_t worker, uint64_t samples, ReaderPool& pool) {
  workers_[worker].samples_read = samples;
  queue_done_tasks(worker);
  if (worker == taken_.lane() && !workers_[worker].done_times.empty()) pool.wake_trainer();
}

void WorkerBatches::queue_done_tasks(size_t index) {
  Worker& worker = workers_[index];
  while (worker.tasks_done < allowed_.passed(index) && worker.samples_read >= samples_for_next_task(index)) {
    ++worker.tasks_done;
    worker.done_times.push_back(Clock::now());
  }
}

std::pair<Instant, uint64_t> WorkerBatches::take_task(ReaderPool& pool, ReaderPool::Lock& lock) {
  Worker& worker = workers_[taken_.lane()];
  pool.wait_as_trainer(lock, [&] { return !worker.done_times.empty(); });
  const Instant done_time = worker.done_times.front();
  worker.done_times.pop_front();
  const uint64_t samples =
      std::min(batch_size_, worker.samples - (taken_.passed(taken_.lane()) * batch_size_));
  taken_.advance();
  if (!allowed_.at_end()) {
    const size_t next_worker = allowed_.lane();
    allowed_.advance();
    queue_done_tasks(next_worker);
    wake_worker_(next_worker);
  }
  return {done_time, samples};
}

Instant WorkerBatches::next(ReaderPool& pool) {
  auto lock = pool.lock();
  Instant ready_time;
  for (;;) {
    const auto [done_time, samples] = take_task(pool, lock);
    ready_time = std::max(ready_time, done_time);
    if (samples == batch_size_) {
      --whole_batches_left_;
      return ready_time;
    }
    left_over_ += samples;
    if (batches_to_make_up_ > 0 && left_over_ >= batch_size_) {
      --batches_to_make_up_;
      left_over_ -= batch_size_;
      return ready_time;
    }
  }
}

double WorkerBatches::finish(ReaderPool& pool) {
  auto lock = pool.lock();
  // A job that runs out of batches learns of it only when its workers have read the samples that they drop.
  while (whole_batches_left_ == 0 && !taken_.at_end()) take_task(pool, lock);
  lock.unlock();
  return pool.stop();
}

}  // namespace feedbench

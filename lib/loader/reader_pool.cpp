#include "reader_pool.hpp"

#include <pthread.h>

#include "base/clock.hpp"
#include "storage/scratch.hpp"

namespace feedbench {

void ReaderPool::start(const std::function<void(size_t)>& work) {
  threads_.reserve(reader_wakeups_.size());
  for (size_t thread = 0; thread < reader_wakeups_.size(); ++thread)
    threads_.emplace_back([this, work, thread] { run_reader(work, thread); });
}

double ReaderPool::stop() {
  {
    const Lock held = lock();
    stopping_ = true;
  }
  for (auto& wakeup : reader_wakeups_) wakeup.notify_one();
  for (auto& thread : threads_) thread.join();
  threads_.clear();
  return cpu_wait_seconds_;
}

void ReaderPool::sleep_as_reader(Lock& lock, size_t thread) {
  give_up_thread_scratch();
  reader_wakeups_[thread].wait(lock);
}

void ReaderPool::run_reader(const std::function<void(size_t)>& work, size_t thread) {
  pthread_setname_np(pthread_self(), "reader");
  // A thread under SCHED_BATCH does not preempt another when it wakes, so readers neither interrupt each
  // other's reads nor delay a step.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
  try {
    work(thread);
    const double waited = thread_cpu_wait();
    const Lock held = lock();
    cpu_wait_seconds_ += waited;
  } catch (...) {
    const Lock held = lock();
    if (!first_error_) first_error_ = std::current_exception();
    wake_trainer();
  }
}

}  // namespace feedbench

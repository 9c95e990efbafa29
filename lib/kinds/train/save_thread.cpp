#include "save_thread.hpp"

#include <pthread.h>

namespace feedbench {

SaveThread::SaveThread(Checkpoints& checkpoints) : checkpoints_(checkpoints), thread_([this] { serve(); }) {}

SaveThread::~SaveThread() {
  checkpoints_.abandon();
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::future<SaveThread::Finished> SaveThread::begin(const std::string& name) {
  const std::lock_guard lock(mutex_);
  task_ = Task{.name = name};
  changed_.notify_one();
  return task_->outcome.get_future();
}

// A task comes before the end, since the other ranks' threads may have begun it, and wait for this one.
std::optional<SaveThread::Task> SaveThread::next_task() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return task_ || is_ending_; });
  std::optional<Task> task;
  task.swap(task_);
  return task;
}

void SaveThread::serve() {
  pthread_setname_np(pthread_self(), "saver");
  // A thread under SCHED_BATCH does not preempt another when it wakes, and so does not delay a step.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);

  while (std::optional<Task> task = next_task()) {
    Finished finished;
    // Any other exception ends the process, since the other ranks' threads would wait for this one for ever.
    try {
      finished.saved = checkpoints_.save(task->name);
      finished.at = Clock::now();
    } catch (const AgreedError& error) {
      // It is copied, since ThreadSanitizer cannot see how an exception_ptr is shared between threads.
      finished.error = error;
    }
    task->outcome.set_value(std::move(finished));
  }
}

}  // namespace feedbench

#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace feedbench {

/// A loader's reader threads, which are numbered from 0, and the means by which they and the training thread
/// wait for each other.
///
/// One mutex guards all of the loader's counts and queues. A reader holds it to choose its next read and to
/// count the result, and never during a call on storage. Each thread has a condition variable of its own, so
/// that a change wakes only the threads that it concerns. Whoever makes a waiting thread's condition true
/// must therefore wake that thread.
///
/// A reader that throws ends. The first such error is kept, and `wait_as_trainer` throws it from then on. The
/// other readers go on until they have to wait, or until `stop`.
///
/// Declare the pool as the loader's last member, so that its threads end before what they use is destroyed.
class ReaderPool {
 public:
  using Lock = std::unique_lock<std::mutex>;

  /// Makes a pool for that many threads, and starts none yet.
  explicit ReaderPool(size_t threads) : reader_wakeups_(threads) {}
  ReaderPool(const ReaderPool&) = delete;
  ReaderPool& operator=(const ReaderPool&) = delete;
  ~ReaderPool() { stop(); }

  /// Runs a copy of `work` on each thread, with the thread's number. The training thread calls it once.
  /// Throws `std::system_error` when a thread cannot be started; the earlier ones run until `stop`.
  void start(const std::function<void(size_t thread)>& work);
  /// Asks the readers to end, and joins them. Returns the seconds, summed over the readers, for which they
  /// were ready to run but had no CPU. The training thread calls it without the lock, any number of times.
  double stop();

  /// Takes the loader's mutex.
  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  /// Whether `stop` has been called. It needs no lock, so a reader can ask between two reads.
  [[nodiscard]] bool stopping() const { return stopping_; }

  /// Makes the calling reader, number `thread`, wait until `ready()` is true or the pool is stopping. The
  /// lock is held on entry, whenever `ready` is called, and on return. Check `stopping` afterwards. The
  /// bytes of the thread's last read do not outlast the wait.
  void wait_as_reader(Lock& lock, size_t thread, const auto& ready) {
    while (!stopping_ && !ready()) sleep_as_reader(lock, thread);
  }
  /// The same for a reader that shares its work with others: while it waits, it is on the list `idle`.
  void wait_on_idle_list(Lock& lock, size_t thread, std::vector<size_t>& idle, const auto& ready) {
    // A thread is taken off the list to be woken. Another may get to the new work first, and then this one
    // goes back on the list.
    while (!stopping_ && !ready()) {
      if (std::ranges::find(idle, thread) == idle.end()) idle.push_back(thread);
      sleep_as_reader(lock, thread);
    }
  }
  /// Takes up to `most` readers off such a list, and wakes them. The lock is held.
  void wake_idle_readers(std::vector<size_t>& idle, uint64_t most) {
    for (uint64_t woken = 0; woken < most && !idle.empty(); ++woken) {
      wake_reader(idle.back());
      idle.pop_back();
    }
  }
  /// Makes that reader test its condition again, if it is waiting.
  void wake_reader(size_t thread) { reader_wakeups_[thread].notify_one(); }

  /// Makes the training thread wait until `ready()` is true. Throws a reader's error, even if `ready()` is
  /// true. The lock is held on entry, whenever `ready` is called, and on return.
  void wait_as_trainer(Lock& lock, const auto& ready) {
    trainer_wakeup_.wait(lock, [&] { return first_error_ || ready(); });
    if (first_error_) std::rethrow_exception(first_error_);
  }
  /// Makes the training thread test its condition again, if it is waiting.
  void wake_trainer() { trainer_wakeup_.notify_one(); }

 private:
  /// Waits once to be woken.
  void sleep_as_reader(Lock& lock, size_t thread);
  /// The whole life of one reader thread.
  void run_reader(const std::function<void(size_t thread)>& work, size_t thread);

  std::mutex mutex_;
  std::vector<std::condition_variable> reader_wakeups_;  ///< By thread.
  std::condition_variable trainer_wakeup_;
  std::atomic<bool> stopping_{false};  ///< Set under the mutex, so that no reader misses its wake-up.
  std::exception_ptr first_error_;     ///< Guarded by the mutex.
  double cpu_wait_seconds_ = 0;        ///< Guarded by the mutex. Each reader adds its own as it ends.
  std::vector<std::thread> threads_;
};

}  // namespace feedbench

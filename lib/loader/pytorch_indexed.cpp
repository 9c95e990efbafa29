// The model of PyTorch's DataLoader over a dataset with an index.
//
// There are `read_threads` workers, and batch b belongs to worker b mod workers. The training thread takes
// the batches in order, so it waits for a slow worker even while the others have batches ready.
//
// A worker is a set of counts, served by `window` threads: thread t serves worker t mod workers. The window
// is 1 unless the model keeps several files in flight. Each thread repeats these steps:
//
//   1. Under the lock, it waits until the worker's next sample is within the prefetch limit, and takes that
//      sample. While it waits it is on the worker's list of idle threads.
//   2. Without the lock, it opens the sample's file, reads the sample and closes the file.
//   3. Under the lock, it counts the sample towards its batch. With a window, samples finish in any order,
//      but a worker's batches become ready in order. The training thread is woken if it needs that batch.
//
// Taking a batch moves the worker's prefetch limit on by a batch, so the training thread then wakes one idle
// thread for each sample of a batch. A thread ends when its worker has no sample left to begin.
//
// A Python worker that waits for a mapped page keeps the interpreter's lock, which a read would release. The
// worker's thread that hands a batch to the training process needs that lock again after each of its system
// calls, and gets it once for each sample. So with mapped files, taking a batch lasts until the worker has
// read that many more samples, or has nothing to read.

#include <algorithm>
#include <deque>

#include "extent_reader.hpp"
#include "models.hpp"
#include "reader_pool.hpp"

namespace feedbench {
namespace {

// The system calls of a hand-over in PyTorch 2.10 that release the interpreter's lock, as strace shows them.
constexpr uint64_t kCallsToAnnounce = 3;  ///< Once the batch is ready: putting its message in the queue.
/// Once it is asked for too: passing its shared memory, from accept to sendmsg.
constexpr uint64_t kCallsToSend = 18;

class IndexedLoader final : public Loader {
 public:
  IndexedLoader(LoaderSetup setup, const ReadPattern& pattern, uint64_t prefetch_factor, uint64_t window)
      : setup_(std::move(setup)),
        pattern_(pattern),
        pass_(setup_.shard.pass()),
        workers_(std::min(setup_.reader.read_threads, pass_.steps)),
        prefetch_factor_(prefetch_factor),
        window_(std::min(window, samples_of_worker(0))),  // No worker has more samples than the first.
        pool_(workers_.size() * window_) {
    pool_.start([this](size_t thread) { run_reader(thread); });
  }

  Instant next() override {
    auto lock = pool_.lock();
    Worker& worker = worker_of_next_batch();
    pool_.wait_as_trainer(lock, [&] { return !worker.ready_times.empty(); });
    Instant ready_time = worker.ready_times.front();
    while (pattern_.maps_files && worker.batches_received == worker.batches_taken) {
      const bool has_waited = receive_next_batch(lock);
      if (has_waited) ready_time = Clock::now();
    }
    worker.ready_times.pop_front();
    ++worker.batches_taken;
    ++batches_taken_;
    pool_.wake_idle_readers(worker.idle_threads, pass_.batch_size);
    return ready_time;
  }

  double finish() override { return pool_.stop(); }
  double stop() override { return pool_.stop(); }

 private:
  /// One worker of the DataLoader. It numbers its own batches and samples from 0. Its batches are, in order:
  /// taken, ready, in progress, and not begun.
  struct Worker {
    uint64_t batches_taken = 0;
    uint64_t batches_received = 0;  ///< With mapped files: handed over, and taken or not.
    uint64_t samples_begun = 0;
    uint64_t samples_done = 0;
    std::deque<Instant> ready_times;    ///< For each ready batch, the moment at which it became ready.
    std::deque<uint64_t> samples_read;  ///< For each batch in progress, the samples that are finished.
    std::vector<size_t> idle_threads;   ///< The threads that wait for the prefetch limit to move.
  };

  /// The samples that a worker reads in the whole pass.
  [[nodiscard]] uint64_t samples_of_worker(size_t worker_index) const {
    const uint64_t batches = divide_up(pass_.steps - worker_index, workers_.size());
    return batches * pass_.batch_size;
  }

  /// The position in the shard of a worker's sample.
  [[nodiscard]] uint64_t shard_position(size_t worker_index, uint64_t worker_sample) const {
    const uint64_t worker_batch = worker_sample / pass_.batch_size;
    const uint64_t step = (worker_batch * workers_.size()) + worker_index;
    return (step * pass_.batch_size) + (worker_sample % pass_.batch_size);
  }

  /// The body of a reader thread.
  void run_reader(size_t thread) {
    const size_t worker_index = thread % workers_.size();
    Worker& worker = workers_[worker_index];
    const uint64_t samples = samples_of_worker(worker_index);
    KeptFiles kept_files;
    auto lock = pool_.lock();
    for (;;) {
      wait_for_prefetch_limit(lock, thread, worker, samples);
      if (pool_.stopping() || worker.samples_begun == samples) return;
      const uint64_t sample = worker.samples_begun;
      ++worker.samples_begun;

      lock.unlock();
      const bool is_complete = read_sample(shard_position(worker_index, sample), kept_files);
      if (!is_complete) return;
      lock.lock();

      count_sample(worker, sample / pass_.batch_size);
    }
  }

  /// Reads the sample at a position of the shard, without the lock. False when the pool stopped first.
  bool read_sample(uint64_t position, KeptFiles& kept_files) {
    ExtentReader reader(setup_, pattern_, setup_.shard.sample(position), &kept_files);
    while (!reader.finished()) {
      if (pool_.stopping()) return false;
      reader.advance();
    }
    return true;
  }

  // The methods below are called with the lock held.

  Worker& worker_of_next_batch() { return workers_[batches_taken_ % workers_.size()]; }

  /// How many samples the worker may have begun by now. A window that starts at the last sample of the
  /// prefetched batches reaches `window_ - 1` samples past them.
  [[nodiscard]] uint64_t prefetch_limit(const Worker& worker) const {
    return ((worker.batches_taken + prefetch_factor_) * pass_.batch_size) + window_ - 1;
  }

  /// Whether the worker has read all that it may.
  [[nodiscard]] bool is_idle(const Worker& worker) const {
    return worker.samples_done >=
           std::min(prefetch_limit(worker), samples_of_worker(&worker - workers_.data()));
  }

  /// With mapped files: receives the batch that has been ready for longest, whichever worker has made it.
  /// Returns whether that has taken time.
  bool receive_next_batch(ReaderPool::Lock& lock) {
    Worker& sender = *senders_.front();
    const bool has_to_wait = !is_idle(sender);
    ++sender.batches_received;
    const uint64_t announced_at = (sender.batches_received * pass_.batch_size) + kCallsToAnnounce;
    const uint64_t sent_at = std::max(announced_at, sender.samples_done) + kCallsToSend;
    pool_.wait_as_trainer(lock, [&] { return sender.samples_done >= sent_at || is_idle(sender); });
    senders_.pop_front();
    return has_to_wait;
  }

  /// Returns once the worker may begin a sample, has begun all its `samples`, or the pool is stopping.
  void wait_for_prefetch_limit(ReaderPool::Lock& lock, size_t thread, Worker& worker, uint64_t samples) {
    pool_.wait_on_idle_list(lock, thread, worker.idle_threads, [&] {
      return worker.samples_begun == samples || worker.samples_begun < prefetch_limit(worker);
    });
  }

  /// Counts a finished sample of the worker's batch `worker_batch`, and queues the batches that are complete.
  void count_sample(Worker& worker, uint64_t worker_batch) {
    const uint64_t first_in_progress = worker.batches_taken + worker.ready_times.size();
    const uint64_t entry = worker_batch - first_in_progress;
    if (worker.samples_read.size() <= entry) worker.samples_read.resize(entry + 1);
    ++worker.samples_read[entry];
    ++worker.samples_done;
    while (!worker.samples_read.empty() && worker.samples_read.front() == pass_.batch_size) {
      worker.samples_read.pop_front();
      worker.ready_times.push_back(Clock::now());
      if (pattern_.maps_files) senders_.push_back(&worker);
      if (&worker == &worker_of_next_batch()) pool_.wake_trainer();
    }
    if (!senders_.empty() && senders_.front() == &worker) pool_.wake_trainer();
  }

  LoaderSetup setup_;
  ReadPattern pattern_;
  Pass pass_;
  std::vector<Worker> workers_;  ///< The pool's lock guards the elements. Their number never changes.
  uint64_t prefetch_factor_;
  uint64_t window_;             ///< Threads, and so files in flight, for each worker.
  uint64_t batches_taken_ = 0;  ///< From all workers. Guarded by the pool's lock.
  /// With mapped files, the worker of each batch that is ready and not received, oldest first. The lock
  /// guards it too.
  std::deque<Worker*> senders_;
  ReaderPool pool_;
};

}  // namespace

std::unique_ptr<Loader> start_indexed_loader(const LoaderSetup& setup, const ReadPattern& pattern,
                                             uint64_t prefetch_factor, uint64_t window) {
  return std::make_unique<IndexedLoader>(setup, pattern, prefetch_factor, window);
}

}  // namespace feedbench

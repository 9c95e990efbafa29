#pragma once

// The order of batches in PyTorch's DataLoader over an IterableDataset.
//
// Each worker makes batches from its own files. Its tasks are its whole batches and then, if samples are left
// over, one task that reads those and gives nothing. The training thread takes the workers' tasks in turn,
// and skips workers that have run out. A fixed number of tasks beyond the taken ones is allowed to be under
// way.
//
// The pass's steps are those of unshuffled files. If a shuffle of unequal files leaves the workers with fewer
// whole batches, their left-over samples together make up the missing ones.

#include <deque>

#include "loader/loader.hpp"
#include "reader_pool.hpp"
#include "turn_cursor.hpp"

namespace feedbench {

/// Unless a method says otherwise, the caller holds the lock of the loader's pool.
class WorkerBatches {
 public:
  /// The pass must have `Pass::workers`. `wake_worker` is called, with the lock held, when `samples_wanted`
  /// of that worker has risen.
  WorkerBatches(const LoaderSetup& setup, uint64_t prefetch_factor, std::function<void(size_t)> wake_worker);

  /// Those that have a file. It needs no lock.
  [[nodiscard]] size_t workers() const { return workers_.size(); }
  /// How many samples the worker must have read for its allowed tasks to be done.
  [[nodiscard]] uint64_t samples_wanted(size_t worker) const;
  /// How many it must have read for its next task to be done.
  [[nodiscard]] uint64_t samples_for_next_task(size_t worker) const;
  /// Records how many samples a worker has read in all, and wakes the training thread if it can go on.
  void note_read(size_t worker, uint64_t samples, ReaderPool& pool);

  /// `Loader::next`. It takes the lock itself.
  Instant next(ReaderPool& pool);
  /// `Loader::finish`. It takes the lock itself.
  double finish(ReaderPool& pool);

 private:
  struct Worker {
    uint64_t samples = 0;  ///< In all of its files.
    uint64_t samples_read = 0;
    uint64_t tasks_done = 0;
    std::deque<Instant> done_times;  ///< Of the tasks that are done and not taken.
  };

  /// How many samples a worker must have read for its first `tasks` to be done.
  [[nodiscard]] uint64_t samples_for(const Worker& worker, uint64_t tasks) const;
  /// Queues the allowed tasks for which the worker has read enough.
  void queue_done_tasks(size_t index);
  /// Waits for the task whose turn it is, and takes it. Returns when it was done, and its number of samples.
  std::pair<Instant, uint64_t> take_task(ReaderPool& pool, ReaderPool::Lock& lock);

  uint64_t batch_size_;
  uint64_t shuffle_buffer_;   ///< Samples, of each worker.
  uint64_t shuffle_initial_;  ///< Those of them that are read before the first is used.
  std::function<void(size_t)> wake_worker_;
  std::vector<Worker> workers_;
  TurnCursor taken_;
  TurnCursor allowed_;
  uint64_t whole_batches_left_ = 0;  ///< Not yet taken, of all workers.
  uint64_t batches_to_make_up_ = 0;  ///< From left-over samples.
  uint64_t left_over_ = 0;           ///< Samples that have been taken, and are in no batch yet.
};

}  // namespace feedbench

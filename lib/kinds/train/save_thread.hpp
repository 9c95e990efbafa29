#pragma once

#include <condition_variable>
#include <future>
#include <thread>

#include "checkpoint/checkpoints.hpp"

namespace feedbench {

/// The thread on which a rank saves, one checkpoint at a time. Each save is collective over these threads.
class SaveThread {
 public:
  /// A save, and when its thread had finished with it.
  struct Finished {
    SavedCheckpoint saved;
    Instant at;
    std::optional<AgreedError> error;  ///< The same on all ranks. With it, the other members are empty.
  };

  /// `checkpoints` must be those of a side context, and outlive this object. Throws `std::system_error` when
  /// the thread cannot be started.
  explicit SaveThread(Checkpoints& checkpoints);
  SaveThread(const SaveThread&) = delete;
  SaveThread& operator=(const SaveThread&) = delete;
  /// Gives up a save that is under way, and waits until the other ranks' threads know of that.
  ~SaveThread();

  /// Begins a save, once the one before it has finished.
  std::future<Finished> begin(const std::string& name);

 private:
  struct Task {
    std::string name;
    std::promise<Finished> outcome;
  };

  void serve();
  /// Waits for a task. Nothing if there will be none.
  std::optional<Task> next_task();

  Checkpoints& checkpoints_;
  std::mutex mutex_;  ///< Guards `task_` and `is_ending_`.
  std::condition_variable changed_;
  std::optional<Task> task_;
  bool is_ending_ = false;
  std::thread thread_;  ///< It is the last member, so that it starts after all that it uses.
};

}  // namespace feedbench

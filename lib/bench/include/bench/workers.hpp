#pragma once

// Long work on other threads, while a rank's main thread shows its progress and agrees on failures.

#include <atomic>

#include "bench/context.hpp"

namespace feedbench {

/// How far a rank's work has come. Any thread may use it.
class Progress {
 public:
  /// Counts bytes as done. Throws `kStopped` once the work has been given up, which ends the caller's part.
  void add(uint64_t bytes);
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  void give_up() { is_given_up_ = true; }

 private:
  std::atomic<uint64_t> bytes_{0};
  std::atomic<bool> is_given_up_{false};
};

/// Calls `task` with each number below `tasks`, on up to `threads` new threads, and waits for them. Each
/// thread begins with a task of its own. The first task that throws gives up `progress`, and its error is
/// thrown on.
void run_in_parallel(uint64_t tasks, uint64_t threads, Progress& progress,
                     const std::function<void(uint64_t task)>& task);

/// Collective. Runs `work` on a new thread of each rank, and returns when all ranks are done. Meanwhile it
/// shows which share of its `expected_bytes` rank 0 has done, after the word `action`. If the work throws on
/// any rank, the others give up theirs within about half a second, and all ranks throw.
/// `meanwhile`, if given, is collective, and is called about twice a second while any rank is at work.
void run_with_progress(const RankContext& context, std::string_view action, uint64_t expected_bytes,
                       const std::function<void(Progress&)>& work,
                       const std::function<void()>& meanwhile = {});

}  // namespace feedbench

#include "bench/workers.hpp"

#include <future>

#include "bench/datasets.hpp"

namespace feedbench {

void Progress::add(uint64_t bytes) {
  if (is_given_up_.load(std::memory_order_relaxed))
    throw failure(ErrorCode::kStopped, "the work was given up");
  bytes_.fetch_add(bytes, std::memory_order_relaxed);
}

void run_in_parallel(uint64_t tasks, uint64_t threads, Progress& progress,
                     const std::function<void(uint64_t)>& task) {
  std::atomic<uint64_t> next_task{threads};
  std::atomic<bool> has_failed{false};
  std::exception_ptr first_error;
  const auto note_failure = [&] {
    const bool is_first = !has_failed.exchange(true);
    if (is_first) first_error = std::current_exception();
    progress.give_up();
  };
  const auto take_tasks = [&](uint64_t number) {
    try {
      while (number < tasks && !has_failed) {
        task(number);
        number = next_task.fetch_add(1);
      }
    } catch (...) {
      note_failure();
    }
  };
  std::vector<std::jthread> running;
  try {
    while (running.size() < std::min(tasks, threads)) running.emplace_back(take_tasks, running.size());
  } catch (...) {
    note_failure();
  }
  for (std::jthread& thread : running) thread.join();
  if (first_error) std::rethrow_exception(first_error);
}

void run_with_progress(const RankContext& context, std::string_view action, uint64_t expected_bytes,
                       const std::function<void(Progress&)>& work, const std::function<void()>& meanwhile) {
  constexpr std::chrono::milliseconds kBetweenBarriers(500);
  Cluster& cluster = context.cluster();
  const Instant start = Clock::now();
  Progress progress;
  std::future<void> running;
  // The result is valid until it has been taken.
  const auto wait_a_while = [&] {
    if (running.valid() && running.wait_for(kBetweenBarriers) == std::future_status::ready) running.get();
  };
  try {
    collectively(cluster, [&] { running = std::async(std::launch::async, work, std::ref(progress)); });
    for (;;) {
      collectively(cluster, wait_a_while);
      if (!cluster.any(running.valid())) return;
      const double share =
          static_cast<double>(progress.bytes()) / static_cast<double>(std::max<uint64_t>(expected_bytes, 1));
      on_rank_zero(cluster, [&] { show_share_done(context, action, std::min(share, 1.0), start); });
      if (meanwhile) meanwhile();
    }
  } catch (...) {
    // The destructor of `running` then waits for the thread.
    progress.give_up();
    throw;
  }
}

}  // namespace feedbench

#pragma once

// Which of a rank's chunks are on stable storage, and when it is worth making more of them so.

#include <functional>
#include <mutex>
#include <set>

#include "base/clock.hpp"
#include "file_ranges.hpp"

namespace feedbench::vector_search {

/// How far a rank has come in its share, whose chunks end in no fixed order. Any thread may use it.
///
/// On some storage a sync holds up all writes, and one for each chunk costs a third of the rate. So after
/// each, the next waits for 20 times as long as it took, but for a minute at most.
class DurableChunks {
 public:
  /// Makes written chunks durable. Only one call is under way at a time.
  using Sync = std::function<void(Chunks::Share written)>;

  /// `add` makes no sync before `first_sync`.
  DurableChunks(uint64_t first, Instant first_sync, Sync sync);

  /// Notes that a chunk is written, and syncs if that is due. Throws what the sync throws.
  void add(uint64_t number);
  /// Syncs what is written and not durable yet. No other thread may be in `add`.
  void sync_rest();
  /// All chunks of the share before this one are durable.
  [[nodiscard]] uint64_t first_undone() const;

 private:
  /// Takes the lock held, and gives it up for the time of the sync.
  void sync_written(std::unique_lock<std::mutex>& lock);

  Sync sync_;
  mutable std::mutex mutex_;  ///< Guards the members below.
  uint64_t first_undone_;
  uint64_t first_unwritten_;
  std::set<uint64_t> ahead_;  ///< The written chunks after that one.
  Instant next_sync_;         ///< Never, while a sync is under way.
};

}  // namespace feedbench::vector_search

#pragma once

// MLPerf's cache: a CPU tier, which is only counted here, above a tier of NumPy files on storage.

#include <unordered_map>

#include "cache_files.hpp"
#include "settings.hpp"
#include "stored_cache.hpp"

namespace feedbench::kvcache {

/// An entry holds one turn of a conversation.
struct EntryKey {
  uint64_t conversation = 0;
  uint64_t turn = 0;

  auto operator<=>(const EntryKey&) const = default;
};

struct TierLimits {
  uint64_t cpu_bytes = 0;
  uint64_t storage_bytes = UINT64_MAX;
  uint64_t concurrent_writes = 0;  ///< 0 is no limit.
};

/// What the tiers have done inside a window.
struct TierCounts {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t entries_added = 0;
  uint64_t evictions = 0;      ///< From either tier.
  uint64_t bytes_read = 0;     ///< Of data, from storage. A file that the window's end has cut short counts.
  uint64_t bytes_written = 0;  ///< Of data, in files that have been synced.
  // Of whole files on storage.
  Histogram reads;
  Histogram device_reads;
  Histogram writes;
  Histogram device_writes;
};

/// MLPerf's calls on an entry's file.
FileCalls entry_calls(bool verifies);

/// The cache of one rank. Any number of threads may call it. They throw as `CacheFiles` does, and after that
/// the window must close.
class Tiers {
 public:
  /// `files` must outlive this object.
  Tiers(CacheFiles& files, StoredCache cache, CommonSettings settings, const TierLimits& limits)
      : files_(files), cache_(std::move(cache)), settings_(std::move(settings)), limits_(limits) {}

  /// Puts an entry, which the cache must lack, in the first tier that takes it. Returns the time of its own
  /// write, without any wait or eviction before that.
  Duration add(const EntryKey& key, uint64_t tokens, const Window& window);
  /// Reads an entry, once no other thread does. Returns the time of the read, or nothing for a miss.
  std::optional<Duration> read(const EntryKey& key, const Window& window);
  /// Counts a miss that needs no key.
  void count_miss();

  /// The counts since the last call. No other call may be under way.
  TierCounts take_counts() { return std::exchange(counts_, {}); }
  /// How many entries lie on storage. No other call may be under way.
  [[nodiscard]] uint64_t storage_entries() const { return storage_.by_last_use.size(); }

 private:
  struct Entry {
    enum class Place : uint8_t { kCpu, kStorage, kEvicted };

    EntryKey key;
    CacheFile file;
    uint64_t last_use = 0;  ///< Guarded by `mutex_`.
    std::mutex in_use;      ///< Held while the entry is read, moved or removed. It guards `place`.
    Place place = Place::kCpu;
  };
  using SharedEntry = std::shared_ptr<Entry>;
  using Lock = std::unique_lock<std::mutex>;

  struct Tier {
    uint64_t bytes = 0;  ///< With those of entries that are on their way in.
    std::map<uint64_t, SharedEntry> by_last_use;

    /// Takes the least recently used entry out of `by_last_use`, which must not be empty.
    SharedEntry take_oldest();
  };

  // These need `mutex_`, and those with a `Lock` give it up for a while.

  /// Throws `Window::Closed` if the window closes before `is_ready` holds.
  void await(Lock& lock, const Window& window, const std::function<bool()>& is_ready);
  void mark_as_used(const SharedEntry& entry);
  void make_room_in_cpu_tier(Lock& lock, uint64_t bytes, const Window& window);
  void make_room_on_storage(Lock& lock, uint64_t bytes, const Window& window);
  /// Writes an entry's file, after making room for it. It does not enter the entry in `by_last_use`.
  Duration store(Lock& lock, Entry& entry, const Window& window);

  [[nodiscard]] CacheFile file_of(const EntryKey& key, uint64_t tokens) const;

  CacheFiles& files_;
  StoredCache cache_;
  CommonSettings settings_;
  TierLimits limits_;

  std::mutex mutex_;  ///< Guards the members below. Its holder never waits for an entry's `in_use`.
  std::condition_variable_any changed_;
  std::map<EntryKey, SharedEntry> entries_;
  Tier cpu_;
  Tier storage_;
  uint64_t uses_ = 0;
  uint64_t writes_asked_ = 0;
  uint64_t writes_done_ = 0;
  TierCounts counts_;
};

}  // namespace feedbench::kvcache

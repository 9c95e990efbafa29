#pragma once

// A cache of blocks at work on one rank:
//
//   a prompt arrives -> its stored prefix is loaded -> it is answered -> its new blocks are stored
//
// The index decides hits and evictions as each prompt arrives, so they depend on no timing. Storage follows:
// a load waits for its block's store, and a store for the loads and the store of the block that it evicts.

#include <deque>

#include "block_index.hpp"
#include "prompts.hpp"

namespace feedbench::kvcache {

/// What a rank has done inside a window. Times are in seconds.
struct ReplayResult {
  double seconds = 0;  ///< Of the window.
  uint64_t answered = 0;
  uint64_t unanswered = 0;   ///< Requests that were still waiting for their prefix when the window closed.
  uint64_t unstored = 0;     ///< Answered requests with blocks that were not stored by then.
  bool was_overrun = false;  ///< So much work was waiting that further prompts were left outside for a while.
  uint64_t blocks_hit = 0;   ///< By the answered requests.
  // Of all requests. One that was still waiting counts with what it had got, and its time until then.
  uint64_t tokens = 0;
  uint64_t prefix_tokens = 0;  ///< Those that were loaded.
  double prefix_seconds = 0;   ///< From the arrival until the prefix was there, summed.

  uint64_t blocks_loaded = 0;
  uint64_t blocks_written = 0;
  uint64_t blocks_evicted = 0;
  // Where the time of the blocks that were loaded has gone, summed.
  double seconds_awaiting_stores = 0;
  double seconds_queued = 0;
  double seconds_loading = 0;

  // These include the requests and stores that were still waiting, with their time until then.
  Histogram first_token;    ///< The wait for the prefix, and the time to compute the rest of the prompt.
  Histogram without_cache;  ///< The time to compute the whole prompt.
  Histogram prefill;        ///< The time to compute the rest.
  Histogram store_lag;      ///< From a request's answer until one of its new blocks is stored.
  // Of the requests that have a stored prefix.
  Histogram prefix_load;
  Histogram prefix_recompute;
};

/// One pass over some prompts. It starts its threads in a window, and must outlive them.
class Replay {
 public:
  enum class Mode : uint8_t {
    kPaced,    ///< Each prompt arrives at its time, whatever is still waiting.
    kFlatOut,  ///< Each prompt arrives as soon as the threads are about to run out of work.
    kFill,     ///< Likewise, but nothing is loaded.
  };

  /// What a replay works on, and leaves to the next. All of it must outlive the replay.
  struct Cache {
    const BlockLayout& layout;
    const StoredCache& stored;
    CacheFiles& files;
    BlockIndex& index;
  };

  /// Every block of the index must be on storage. `prefill_speed` is in tokens a second.
  Replay(const Cache& cache, Mode mode, double prefill_speed)
      : cache_(cache), mode_(mode), prefill_speed_(prefill_speed) {}

  /// Closes the window once the last prompt is answered and all its blocks are stored.
  void start(Prompts prompts, Window& window);
  /// The requests that have been answered so far. Any thread may ask.
  [[nodiscard]] uint64_t answered_so_far();

  // These are for a replay whose window has been finished.

  /// Call it once.
  ReplayResult take_result(const Window& window);
  /// Up to `count` blocks that are on storage.
  [[nodiscard]] std::vector<uint64_t> stored_blocks(uint64_t count) const;

  /// How many threads load. More than are in flight, so that verifying a block keeps no other waiting.
  static uint64_t loading_threads(const BlockLayout& layout);

 private:
  struct Store {
    uint64_t block = 0;
    std::optional<uint64_t> evicted;
  };
  /// A request that waits for its prefix.
  struct Request {
    Instant arrival;
    uint64_t tokens = 0;
    uint64_t prefix_tokens = 0;
    uint64_t hits = 0;
    uint64_t loads = 0;
    uint64_t loads_left = 0;
    std::vector<Store> stores;
  };
  using Requests = std::list<Request>;
  struct Load {
    uint64_t block = 0;
    Requests::iterator request;
    Instant ready;  ///< When it no longer had to wait for the block's store.
  };
  /// A block with a store or loads that are not finished.
  struct BusyBlock {
    bool is_stored = true;
    std::optional<Instant> store_due;  ///< When its request was answered, if that was and it is not stored.
    uint64_t request = 0;              ///< Counts the answered requests, up to the one that stores it.
    uint64_t unfinished = 0;           ///< Its store and its loads.
    std::vector<Load> waiting_loads;
    std::optional<Store> evicting_store;
  };

  // The threads.
  void admit_prompts(const Prompts& prompts, Window& window);
  void load_blocks(Window& window);
  void store_blocks(Window& window);

  // These need `mutex_`.
  void admit(const Prompt& prompt, Instant arrival);
  void add_load(const Load& load);
  void finish_load(const Load& load, Instant began);
  void finish_store(const Store& store);
  void answer(Requests::iterator request, Instant now);
  void count_times(const Request& request, Instant now);
  /// Ends one load or store of a block, and lets the block be evicted if that was its last.
  void release(uint64_t block);
  [[nodiscard]] Duration time_to_compute(uint64_t tokens) const;

  Cache cache_;
  Mode mode_;
  double prefill_speed_;

  std::mutex mutex_;  ///< Guards the index, and the members below.
  std::condition_variable_any can_load_;
  std::condition_variable_any can_store_;
  std::condition_variable_any has_finished_some_;
  Requests waiting_;
  std::unordered_map<uint64_t, BusyBlock> busy_;
  std::deque<Load> loads_;
  std::deque<Store> stores_;
  uint64_t loads_in_flight_ = 0;
  uint64_t unfinished_ = 0;          ///< Loads and stores, wherever they are.
  uint64_t awaited_unfinished_ = 0;  ///< The thread that admits prompts wants to know when there are fewer.
  ReplayResult result_;
};

}  // namespace feedbench::kvcache

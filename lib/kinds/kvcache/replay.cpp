#include "replay.hpp"

namespace feedbench::kvcache {

uint64_t Replay::loading_threads(const BlockLayout& layout) {
  return layout.concurrency() * (layout.calls().verifies ? 2 : 1);
}

void Replay::start(Prompts prompts, Window& window) {
  for (uint64_t thread = 0; thread < loading_threads(cache_.layout); ++thread)
    window.start_thread([this, &window] { load_blocks(window); });
  for (uint64_t thread = 0; thread < cache_.layout.concurrency(); ++thread)
    window.start_thread([this, &window] { store_blocks(window); });
  window.start_thread([this, &window, prompts = std::move(prompts)] { admit_prompts(prompts, window); });
}

void Replay::admit_prompts(const Prompts& prompts, Window& window) {
  // With this much work for each call in flight, no thread runs out of it before the next prompt is there.
  constexpr uint64_t kWorkPerCall = 4;
  // This bounds the memory of an overloaded rank. A prompt that is left outside keeps its time of arrival.
  constexpr uint64_t kMostUnfinished = 500'000;
  const auto await_fewer_than = [&](uint64_t unfinished) {
    std::unique_lock lock(mutex_);
    awaited_unfinished_ = unfinished;
    has_finished_some_.wait(lock, window.token(), [&] { return unfinished_ < unfinished; });
  };
  for (std::optional<Prompt> prompt = prompts(); prompt; prompt = prompts()) {
    // A time beyond the window may be more than the clock can hold.
    Instant arrival = window.start() + from_seconds(std::min(prompt->arrival, window.seconds()));
    if (mode_ == Mode::kPaced) {
      window.sleep_until(arrival);
      await_fewer_than(kMostUnfinished);
    } else {
      await_fewer_than(kWorkPerCall * cache_.layout.concurrency());
      arrival = Clock::now();
    }
    window.require_open();
    const std::lock_guard lock(mutex_);
    admit(*prompt, arrival);
    if (unfinished_ >= kMostUnfinished) result_.was_overrun = true;
  }
  await_fewer_than(1);
  window.close();
}

void Replay::admit(const Prompt& prompt, Instant arrival) {
  const auto request = waiting_.insert(waiting_.end(), {.arrival = arrival, .tokens = prompt.tokens});
  for (const uint64_t key : prompt.keys) {
    const BlockIndex::Touch touch = cache_.index.touch(key);
    if (!touch.is_hit) {
      busy_[touch.block] = {.is_stored = false, .unfinished = 1};
      request->stores.push_back({.block = touch.block, .evicted = touch.evicted});
      continue;
    }
    ++request->hits;
    // After a miss, all that follows must be computed.
    if (mode_ == Mode::kFill || !request->stores.empty()) continue;
    ++request->loads;
    add_load({.block = touch.block, .request = request, .ready = arrival});
  }
  request->loads_left = request->loads;
  request->prefix_tokens = std::min(request->loads * cache_.layout.block_tokens(), prompt.tokens);
  unfinished_ += request->loads + request->stores.size();
  if (request->loads == 0) answer(request, arrival);
}

void Replay::add_load(const Load& load) {
  BusyBlock& block = busy_[load.block];
  ++block.unfinished;
  if (!block.is_stored) {
    block.waiting_loads.push_back(load);
    return;
  }
  loads_.push_back(load);
  can_load_.notify_one();
}

void Replay::load_blocks(Window& window) {
  for (;;) {
    std::unique_lock lock(mutex_);
    can_load_.wait(lock, window.token(),
                   [&] { return !loads_.empty() && loads_in_flight_ < cache_.layout.concurrency(); });
    window.require_open();
    const Load load = loads_.front();
    loads_.pop_front();
    ++loads_in_flight_;
    lock.unlock();

    // The block counts as loaded when its last byte is there. Verifying it is no part of a real stack's work.
    const Instant began = Clock::now();
    cache_.files.read(cache_.layout.file_of(cache_.stored, load.block), window,
                      [&](uint64_t /*bytes*/, bool are_last) {
                        if (!are_last) return;
                        const std::lock_guard arrival_lock(mutex_);
                        finish_load(load, began);
                      });
    lock.lock();
    release(load.block);
  }
}

void Replay::finish_load(const Load& load, Instant began) {
  const Instant now = Clock::now();
  ++result_.blocks_loaded;
  result_.seconds_awaiting_stores += to_seconds(load.ready - load.request->arrival);
  result_.seconds_queued += to_seconds(began - load.ready);
  result_.seconds_loading += to_seconds(now - began);
  --loads_in_flight_;
  // A thread that does not verify is back for the next load sooner than another would wake.
  if (loading_threads(cache_.layout) > cache_.layout.concurrency()) can_load_.notify_one();
  --load.request->loads_left;
  if (load.request->loads_left == 0) answer(load.request, now);
}

Duration Replay::time_to_compute(uint64_t tokens) const {
  return from_seconds(static_cast<double>(tokens) / prefill_speed_);
}

void Replay::count_times(const Request& request, Instant now) {
  const Duration prefill = time_to_compute(request.tokens - request.prefix_tokens);
  result_.first_token.add(now - request.arrival + prefill);
  result_.prefill.add(prefill);
  result_.without_cache.add(time_to_compute(request.tokens));
  result_.tokens += request.tokens;
  if (request.prefix_tokens == 0) return;
  const uint64_t loaded_blocks = request.loads - request.loads_left;
  result_.prefix_tokens += std::min(loaded_blocks * cache_.layout.block_tokens(), request.prefix_tokens);
  result_.prefix_seconds += to_seconds(now - request.arrival);
  result_.prefix_load.add(now - request.arrival);
  result_.prefix_recompute.add(time_to_compute(request.prefix_tokens));
}

void Replay::answer(Requests::iterator request, Instant now) {
  count_times(*request, now);
  ++result_.answered;
  result_.blocks_hit += request->hits;
  for (const Store& store : request->stores) {
    BusyBlock& block = busy_.at(store.block);
    block.store_due = now;
    block.request = result_.answered;
    const auto evicted = store.evicted ? busy_.find(*store.evicted) : busy_.end();
    if (evicted != busy_.end()) {
      evicted->second.evicting_store = store;
      continue;
    }
    stores_.push_back(store);
    can_store_.notify_one();
  }
  waiting_.erase(request);
}

void Replay::store_blocks(Window& window) {
  for (;;) {
    std::unique_lock lock(mutex_);
    can_store_.wait(lock, window.token(), [&] { return !stores_.empty(); });
    window.require_open();
    const Store store = stores_.front();
    stores_.pop_front();
    lock.unlock();

    if (store.evicted) cache_.files.remove(cache_.layout.file_of(cache_.stored, *store.evicted));
    cache_.files.write(cache_.layout.file_of(cache_.stored, store.block), window);
    lock.lock();
    finish_store(store);
  }
}

void Replay::finish_store(const Store& store) {
  const Instant now = Clock::now();
  BusyBlock& block = busy_.at(store.block);
  ++result_.blocks_written;
  if (store.evicted) ++result_.blocks_evicted;
  result_.store_lag.add(now - block.store_due.value_or(now));
  block.is_stored = true;
  block.store_due.reset();
  for (Load& load : block.waiting_loads) {
    load.ready = now;
    loads_.push_back(load);
    can_load_.notify_one();
  }
  block.waiting_loads.clear();
  release(store.block);
}

void Replay::release(uint64_t block) {
  --unfinished_;
  if (unfinished_ < awaited_unfinished_) has_finished_some_.notify_one();
  BusyBlock& busy = busy_.at(block);
  --busy.unfinished;
  if (busy.unfinished > 0) return;
  if (busy.evicting_store) {
    stores_.push_back(*busy.evicting_store);
    can_store_.notify_one();
  }
  busy_.erase(block);
}

uint64_t Replay::answered_so_far() {
  const std::lock_guard lock(mutex_);
  return result_.answered;
}

ReplayResult Replay::take_result(const Window& window) {
  result_.seconds = window.seconds();
  // Leaving these out would hide the slowest.
  result_.unanswered = waiting_.size();
  for (const Request& request : waiting_) count_times(request, window.end());
  std::set<uint64_t> unstored_requests;
  for (const auto& [number, block] : busy_) {
    if (!block.store_due) continue;
    result_.store_lag.add(window.end() - *block.store_due);
    unstored_requests.insert(block.request);
  }
  result_.unstored = unstored_requests.size();
  return std::move(result_);
}

std::vector<uint64_t> Replay::stored_blocks(uint64_t count) const {
  std::vector<uint64_t> blocks = cache_.index.oldest(count);
  std::erase_if(blocks, [&](uint64_t block) { return busy_.contains(block) && !busy_.at(block).is_stored; });
  return blocks;
}

}  // namespace feedbench::kvcache

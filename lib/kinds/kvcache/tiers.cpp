#include "tiers.hpp"

#include <fmt/ranges.h>

#include "base/files.hpp"
#include "models.hpp"

namespace feedbench::kvcache {
namespace {

/// The CPU tier refuses an entry above this share of its size.
constexpr double kLargestEntryShare = 0.95;
/// It demotes entries until it is no fuller than this with the new one.
constexpr double kFullShare = 0.8;

/// The header that NumPy writes for an array of 16-bit floats, which has 128 bytes for any shape here.
std::string npy_header(const std::vector<uint64_t>& shape) {
  constexpr uint16_t kTextBytes = 118;
  const std::string fields = fmt::format("{{'descr': '<f2', 'fortran_order': False, 'shape': ({}{}), }}",
                                         fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  std::string header("\x93NUMPY\x01", sizeof "\x93NUMPY\x01");
  append(header, kTextBytes);
  return header + fmt::format("{:<{}}\n", fields, kTextBytes - 1);
}

}  // namespace

FileCalls entry_calls(bool verifies) {
  // MLPerf moves an entry in one call, and so needs memory for all of it. This size keeps 200 workers small.
  constexpr uint64_t kCallBytes = 512 * kKiB;
  return {.call_bytes = kCallBytes,
          .access = Access::kUncached,
          .looks_before_read = true,
          .syncs = true,
          .verifies = verifies};
}

Tiers::SharedEntry Tiers::Tier::take_oldest() {
  return std::move(by_last_use.extract(by_last_use.begin()).mapped());
}

CacheFile Tiers::file_of(const EntryKey& key, uint64_t tokens) const {
  const uint64_t elements = divide_up(settings_.bytes_of(tokens), kElementBytes);
  // A part of the model's array is stored flat.
  const bool is_whole_array = settings_.tensor_parallel == 1 && settings_.stated_bytes_per_token == 0;
  const std::string stem = fmt::format("conv_{}_turn_{}_", key.conversation, key.turn);
  return {.path = join_path(cache_.folder, cache_.names().tagged(stem) + ".npy"),
          .header =
              npy_header(is_whole_array ? find_model(settings_.model).shape(tokens) : std::vector{elements}),
          .data_bytes = elements * kElementBytes};
}

void Tiers::await(Lock& lock, const Window& window, const std::function<bool()>& is_ready) {
  changed_.wait(lock, window.token(), is_ready);
  window.require_open();
}

void Tiers::mark_as_used(const SharedEntry& entry) {
  ++uses_;
  // An entry that is between the tiers is in neither, and gets its place by `last_use` when it arrives.
  for (Tier* tier : {&cpu_, &storage_}) {
    const bool was_there = tier->by_last_use.erase(entry->last_use) > 0;
    if (was_there) tier->by_last_use[uses_] = entry;
  }
  entry->last_use = uses_;
}

void Tiers::make_room_on_storage(Lock& lock, uint64_t bytes, const Window& window) {
  // An entry above the capacity is written all the same, once it is alone.
  const auto fits = [&] { return storage_.bytes == 0 || storage_.bytes + bytes <= limits_.storage_bytes; };
  for (;;) {
    await(lock, window, [&] { return fits() || !storage_.by_last_use.empty(); });
    if (fits()) return;
    const SharedEntry oldest = storage_.take_oldest();
    lock.unlock();
    {
      const std::lock_guard in_use(oldest->in_use);
      oldest->place = Entry::Place::kEvicted;
      files_.remove(oldest->file);
    }
    lock.lock();
    // Not before the file has gone, since a miss makes a worker write it again. That may have happened by
    // now.
    const auto known = entries_.find(oldest->key);
    if (known != entries_.end() && known->second == oldest) entries_.erase(known);
    storage_.bytes -= oldest->file.data_bytes;
    ++counts_.evictions;
    changed_.notify_all();
  }
}

Duration Tiers::store(Lock& lock, Entry& entry, const Window& window) {
  make_room_on_storage(lock, entry.file.data_bytes, window);
  storage_.bytes += entry.file.data_bytes;
  lock.unlock();
  TransferTime time;
  {
    const std::lock_guard in_use(entry.in_use);
    time = files_.write(entry.file, window);
    entry.place = Entry::Place::kStorage;
  }
  lock.lock();
  counts_.bytes_written += entry.file.data_bytes;
  counts_.writes.add(time.whole);
  counts_.device_writes.add(time.device);
  return time.whole;
}

void Tiers::make_room_in_cpu_tier(Lock& lock, uint64_t bytes, const Window& window) {
  const auto full_bytes = static_cast<uint64_t>(kFullShare * static_cast<double>(limits_.cpu_bytes));
  const auto fits = [&] { return cpu_.bytes == 0 || cpu_.bytes + bytes <= full_bytes; };
  for (;;) {
    await(lock, window, [&] { return fits() || !cpu_.by_last_use.empty(); });
    if (fits()) return;
    const SharedEntry oldest = cpu_.take_oldest();
    store(lock, *oldest, window);
    storage_.by_last_use[oldest->last_use] = oldest;
    cpu_.bytes -= oldest->file.data_bytes;
    ++counts_.evictions;
    changed_.notify_all();
  }
}

Duration Tiers::add(const EntryKey& key, uint64_t tokens, const Window& window) {
  const auto entry = std::make_shared<Entry>();
  entry->key = key;
  entry->file = file_of(key, tokens);
  const uint64_t bytes = entry->file.data_bytes;
  const bool fits_cpu_tier =
      static_cast<double>(bytes) <= kLargestEntryShare * static_cast<double>(limits_.cpu_bytes);

  Lock lock(mutex_);
  // The writers take their turns in the order in which they came.
  const uint64_t earlier_writes = writes_asked_;
  ++writes_asked_;
  await(lock, window, [&] {
    return limits_.concurrent_writes == 0 || earlier_writes < writes_done_ + limits_.concurrent_writes;
  });
  Duration time{};
  if (fits_cpu_tier) {
    make_room_in_cpu_tier(lock, bytes, window);
    cpu_.bytes += bytes;
  } else {
    time = store(lock, *entry, window);
  }
  mark_as_used(entry);
  Tier& tier = fits_cpu_tier ? cpu_ : storage_;
  tier.by_last_use[entry->last_use] = entry;
  entries_[key] = entry;
  ++counts_.entries_added;
  ++writes_done_;
  changed_.notify_all();
  return time;
}

void Tiers::count_miss() {
  const std::lock_guard lock(mutex_);
  ++counts_.misses;
}

std::optional<Duration> Tiers::read(const EntryKey& key, const Window& window) {
  Lock lock(mutex_);
  const auto found = entries_.find(key);
  const SharedEntry entry = found == entries_.end() ? nullptr : found->second;
  lock.unlock();
  const Lock in_use = entry ? Lock(entry->in_use) : Lock();
  window.require_open();
  if (!entry || entry->place == Entry::Place::kEvicted) {
    count_miss();
    return std::nullopt;
  }

  lock.lock();
  mark_as_used(entry);
  ++counts_.hits;
  lock.unlock();
  if (entry->place == Entry::Place::kCpu) return Duration();

  const TransferTime time = files_.read(entry->file, window, [this](uint64_t bytes, bool /*are_last*/) {
    const std::lock_guard counts_lock(mutex_);
    counts_.bytes_read += bytes;
  });
  lock.lock();
  counts_.reads.add(time.whole);
  counts_.device_reads.add(time.device);
  return time.whole;
}

}  // namespace feedbench::kvcache

#include "storage/metered.hpp"

#include <deque>
#include <list>
#include <utility>

#include "load_meter.hpp"
#include "storage/read_queue.hpp"

namespace feedbench {
namespace {

using Watch = Activities::Watch;
constexpr std::chrono::seconds kSecond(1);

}  // namespace

/// The running statistics of one operation. Threads add to it without a lock, except once a second.
class MeteredStorage::Counter {
 public:
  explicit Counter(Instant origin) : second_ends_(origin + kSecond) {}

  /// Counts a call that moves no bytes, and has just ended.
  void add_call(Instant began, Instant now = Clock::now()) { latency_.add(now - began); }

  /// Counts a read or a write of at least one byte, which has just ended.
  void add_transfer(Instant began, Instant now, uint64_t bytes) {
    latency_.add(now - began);
    if (now >= second_ends_.load(std::memory_order_relaxed)) {
      const std::lock_guard lock(mutex_);
      while (now >= second_ends_.load()) close_second();
    }
    bytes_.fetch_add(bytes, std::memory_order_relaxed);
  }

  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] Histogram latencies() const { return latency_.snapshot(); }

  /// Returns what was added, and starts again with seconds that count from `origin`. No other thread may be
  /// adding.
  OperationStats take(Instant origin) {
    if (bytes_ > 0) close_second();
    OperationStats stats{.latency = latency_.take(), .bytes = bytes_, .bytes_by_second = bytes_by_second_};
    bytes_ = 0;
    second_ends_ = origin + kSecond;
    bytes_by_second_.clear();
    bytes_in_closed_seconds_ = 0;
    return stats;
  }

 private:
  /// Ends the current second: the bytes since the last one become its entry in `bytes_by_second_`.
  void close_second() {
    const uint64_t total = bytes_;
    bytes_by_second_.push_back(total - bytes_in_closed_seconds_);
    bytes_in_closed_seconds_ = total;
    second_ends_ = second_ends_.load() + kSecond;
  }

  LiveHistogram latency_;
  std::atomic<uint64_t> bytes_{0};
  std::atomic<Instant> second_ends_;  ///< When the current second ends.
  std::mutex mutex_;                  ///< Guards the members below.
  std::vector<uint64_t> bytes_by_second_;
  uint64_t bytes_in_closed_seconds_ = 0;
};

MeteredStorage::Counter& MeteredStorage::counter(Operation operation) {
  Counter* existing = counters_[static_cast<size_t>(operation)].load(std::memory_order_acquire);
  if (existing != nullptr) return *existing;
  return make_counter(operation);
}

MeteredStorage::Counter& MeteredStorage::make_counter(Operation operation) {
  const std::lock_guard lock(mutex_);
  std::atomic<Counter*>& slot = counters_[static_cast<size_t>(operation)];
  // Another thread may have made it while this one waited for the lock.
  if (slot == nullptr) {
    owned_counters_.push_back(std::make_unique<Counter>(origin_));
    slot = owned_counters_.back().get();
  }
  return *slot;
}

/// Its constructor and destructor create and close the inner file, so that both calls are watched too.
class MeteredStorage::MeteredOutput final : public Output {
 public:
  MeteredOutput(MeteredStorage& meter, const std::string& path, const auto& open_inner)
      : meter_(meter), watch_(meter.activities_, path), inner_(watch_.during("creating", open_inner)) {
    meter_.counter(Operation::kOpen).add_call(watch_.began());
  }

  MeteredOutput(const MeteredOutput&) = delete;
  MeteredOutput& operator=(const MeteredOutput&) = delete;
  ~MeteredOutput() override {
    watch_.during("closing", [&] { inner_.reset(); });
  }

  void append(Bytes bytes) override {
    watch_.during("writing", [&] { inner_->append(bytes); });
    if (!bytes.empty())
      meter_.counter(Operation::kWrite).add_transfer(watch_.began(), Clock::now(), bytes.size());
  }

  bool commit() override {
    const bool synced = watch_.during(kSyncing, [&] { return inner_->commit(); });
    if (synced) meter_.counter(Operation::kSync).add_call(watch_.began());
    return synced;
  }

 private:
  MeteredStorage& meter_;
  Watch watch_;
  std::unique_ptr<Output> inner_;
};

/// Its constructor and destructor open and close the inner file, so that both calls are watched too.
class MeteredStorage::MeteredInput final : public Input {
 public:
  MeteredInput(MeteredStorage& meter, const std::string& path, Access access)
      : meter_(meter),
        watch_(meter.activities_, path),
        load_(*meter.load_),
        inner_(watch_.during("opening", [&] { return meter.inner_->open(path, access); })) {
    if (inner_->is_shared()) return;
    const Instant now = Clock::now();
    meter_.counter(Operation::kOpen).add_call(watch_.began(), now);
    load_.add_open(watch_.began(), now);
  }
  MeteredInput(const MeteredInput&) = delete;
  MeteredInput& operator=(const MeteredInput&) = delete;
  ~MeteredInput() override {
    watch_.during("closing", [&] { inner_.reset(); });
  }

  [[nodiscard]] uint64_t size() const override { return inner_->size(); }
  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    inner_->select(offset, length, piece_size);
  }
  void ignore_bytes() override { inner_->ignore_bytes(); }
  [[nodiscard]] uint64_t block_size() const override { return inner_->block_size(); }
  [[nodiscard]] bool is_shared() const override { return inner_->is_shared(); }

  Piece next() override {
    const Piece piece = watch_.during("reading", [&] { return inner_->next(); });
    if (piece.transferred == 0) return piece;
    const Instant now = Clock::now();
    meter_.counter(Operation::kRead).add_transfer(watch_.began(), now, piece.transferred);
    load_.add_read(watch_.began(), now, piece.transferred);
    return piece;
  }

 private:
  MeteredStorage& meter_;
  Watch watch_;
  LoadMeter::File load_;  ///< Declared before `inner_`, since it must exist before the open.
  std::unique_ptr<Input> inner_;
};

/// The watchdog sees the oldest read in flight, so one that hangs is found while the others go on.
class MeteredStorage::MeteredQueue final : public ReadQueue {
 public:
  MeteredQueue(MeteredStorage& meter, const QueueShape& shape)
      : reads_(meter.counter(Operation::kRead)), load_(*meter.load_), idle_(shape.slots) {
    for (auto slot = idle_.begin(); slot != idle_.end(); ++slot) slots_.push_back(slot);
    for (const std::string& path : shape.paths) watches_.emplace_back(meter.activities_, path);
    inner_ = watches_.front().during("opening", [&] { return meter.inner_->open_queue(shape); });
  }
  MeteredQueue(const MeteredQueue&) = delete;
  MeteredQueue& operator=(const MeteredQueue&) = delete;
  ~MeteredQueue() override {
    watches_[in_flight_.empty() ? 0 : in_flight_.front().file].during("closing", [&] { inner_.reset(); });
  }

  void submit(const QueuedRead& read) override {
    inner_->submit(read);
    *slots_[read.slot] = {.since = Clock::now(), .file = read.file};
    in_flight_.splice(in_flight_.end(), idle_, slots_[read.slot]);
  }

  std::span<const FinishedRead> wait(Instant deadline) override {
    if (in_flight_.empty()) return inner_->wait(deadline);
    const Slot& oldest = in_flight_.front();
    const auto finished =
        watches_[oldest.file].during_since(oldest.since, "reading", [&] { return inner_->wait(deadline); });
    for (const FinishedRead& each : finished) count(each);
    return finished;
  }

  [[nodiscard]] bool uses_threads() const override { return inner_->uses_threads(); }

 private:
  /// Of a slot's latest read.
  struct Slot {
    Instant since;
    uint32_t file = 0;
  };

  void count(const FinishedRead& finished) {
    idle_.splice(idle_.end(), in_flight_, slots_[finished.read.slot]);
    if (finished.bytes.empty()) return;
    reads_.add_transfer(finished.began, finished.ended, finished.bytes.size());
    load_.add_read(finished.began, finished.ended, finished.bytes.size());
  }

  Counter& reads_;
  LoadMeter::File load_;
  std::deque<Watch> watches_;  ///< By file.
  std::unique_ptr<ReadQueue> inner_;
  std::list<Slot> idle_;
  std::list<Slot> in_flight_;                     ///< The oldest first.
  std::vector<std::list<Slot>::iterator> slots_;  ///< Each lies in one of the two lists.
};

MeteredStorage::MeteredStorage(std::unique_ptr<Storage> inner, Activities& activities)
    : inner_(std::move(inner)),
      activities_(activities),
      load_(std::make_unique<LoadMeter>()),
      origin_(Clock::now()) {}

MeteredStorage::~MeteredStorage() = default;

void MeteredStorage::restart(Instant origin) {
  const std::lock_guard lock(mutex_);
  origin_ = origin;
  for (const auto& owned : owned_counters_) owned->take(origin_);
  load_->take(origin_);
}

IoStats MeteredStorage::take() {
  const std::lock_guard lock(mutex_);
  origin_ = Clock::now();
  IoStats stats;
  stats.load = load_->take(origin_);
  for (const Operation operation : kOperations) {
    Counter* existing = counters_[static_cast<size_t>(operation)];
    if (existing != nullptr) stats[operation] = existing->take(origin_);
  }
  return stats;
}

uint64_t MeteredStorage::bytes_read() const {
  const Counter* reads = counters_[static_cast<size_t>(Operation::kRead)];
  return reads != nullptr ? reads->bytes() : 0;
}

MeteredStorage::Tally MeteredStorage::tally(Operation operation) const {
  const Counter* existing = counters_[static_cast<size_t>(operation)];
  if (existing == nullptr) return {};
  return {.calls = existing->latencies().count(), .bytes = existing->bytes()};
}

Histogram MeteredStorage::read_latencies() const {
  const Counter* reads = counters_[static_cast<size_t>(Operation::kRead)];
  return reads != nullptr ? reads->latencies() : Histogram();
}

std::unique_ptr<Input> MeteredStorage::open(const std::string& path, Access access) {
  return std::make_unique<MeteredInput>(*this, path, access);
}

std::unique_ptr<ReadQueue> MeteredStorage::open_queue(const QueueShape& shape) {
  return std::make_unique<MeteredQueue>(*this, shape);
}

std::unique_ptr<Output> MeteredStorage::create(const std::string& path, const NewFile& file) {
  return std::make_unique<MeteredOutput>(*this, path, [&] { return inner_->create(path, file); });
}

void MeteredStorage::extend(const std::string& path, uint64_t size) {
  Watch(activities_, path).during("extending", [&] { inner_->extend(path, size); });
}

std::unique_ptr<Output> MeteredStorage::write_into(const std::string& path, uint64_t offset) {
  return std::make_unique<MeteredOutput>(*this, path, [&] { return inner_->write_into(path, offset); });
}

std::optional<uint64_t> MeteredStorage::size(const std::string& path) {
  return Watch(activities_, path).during("looking at", [&] { return inner_->size(path); });
}

bool MeteredStorage::can_list(const std::string& folder) {
  return Watch(activities_, folder).during("listing", [&] { return inner_->can_list(folder); });
}

// The time that a visitor takes is not the storage's, so the listings pause their watch for it.
void MeteredStorage::list(const std::string& folder, const Visitor& visit) {
  Watch watch(activities_, folder);
  const Visitor visit_unwatched = [&](std::string_view name, bool is_folder) {
    watch.pause_for([&] { visit(name, is_folder); });
  };
  watch.during("listing", [&] { inner_->list(folder, visit_unwatched); });
}

void MeteredStorage::list_non_files(const std::string& folder, const NonFileVisitor& visit) {
  Watch watch(activities_, folder);
  const NonFileVisitor visit_unwatched = [&](std::string_view name, bool is_link) {
    watch.pause_for([&] { visit(name, is_link); });
  };
  watch.during("listing", [&] { inner_->list_non_files(folder, visit_unwatched); });
}

void MeteredStorage::walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) {
  Watch watch(activities_, folder);
  const FileVisitor visit_unwatched = [&](std::string_view path, uint64_t size) {
    watch.pause_for([&] { visit(path, size); });
  };
  watch.during("listing", [&] { inner_->walk(folder, visit_unwatched, enters); });
}

void MeteredStorage::publish(const std::string& path, Bytes text) {
  Watch(activities_, path).during("writing", [&] { inner_->publish(path, text); });
}

bool MeteredStorage::publish_if_absent(const std::string& path, Bytes text) {
  return Watch(activities_, path).during("writing", [&] { return inner_->publish_if_absent(path, text); });
}

void MeteredStorage::rename(const std::string& from, const std::string& to) {
  Watch(activities_, from).during("renaming", [&] { inner_->rename(from, to); });
}

void MeteredStorage::remove(const std::string& path) {
  Watch watch(activities_, path);
  watch.during("removing", [&] { inner_->remove(path); });
  counter(Operation::kDelete).add_call(watch.began());
}

void MeteredStorage::remove_folder(const std::string& path) {
  Watch(activities_, path).during("removing", [&] { inner_->remove_folder(path); });
}

void MeteredStorage::abort_upload(const std::string& path, const std::string& id) {
  Watch(activities_, path).during("aborting the upload of", [&] { inner_->abort_upload(path, id); });
}

bool MeteredStorage::sync_names(const std::string& folder) {
  Watch watch(activities_, folder);
  const bool synced = watch.during(kSyncing, [&] { return inner_->sync_names(folder); });
  if (synced) counter(Operation::kSync).add_call(watch.began());
  return synced;
}

bool MeteredStorage::sync_file(const std::string& path) {
  Watch watch(activities_, path);
  const bool synced = watch.during(kSyncing, [&] { return inner_->sync_file(path); });
  if (synced) counter(Operation::kSync).add_call(watch.began());
  return synced;
}

void MeteredStorage::evict(const std::string& path) {
  Watch(activities_, path).during(kEvicting, [&] { inner_->evict(path); });
}

}  // namespace feedbench

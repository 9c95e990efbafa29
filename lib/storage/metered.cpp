#include "storage/metered.hpp"

#include <utility>

namespace feedbench {
namespace {

using Watch = Activities::Watch;
constexpr std::chrono::seconds kSecond(1);

class WatchedOutput final : public Output {
 public:
  WatchedOutput(Storage& storage, Activities& activities, const std::string& path, uint64_t size,
                bool durable)
      : watch_(activities, path),
        inner_(watch_.during("creating", [&] { return storage.create(path, size, durable); })) {}

  void append(Bytes bytes) override {
    watch_.during("writing", [&] { inner_->append(bytes); });
  }
  void commit() override {
    watch_.during("syncing", [&] { inner_->commit(); });
  }

 private:
  Watch watch_;
  std::unique_ptr<Output> inner_;
};

}  // namespace

class MeteredStorage::MeteredInput final : public Input {
 public:
  MeteredInput(MeteredStorage& meter, const std::string& path, Access access)
      : meter_(meter),
        watch_(meter.activities_, path),
        inner_(watch_.during("opening", [&] { return meter.inner_->open(path, access); })) {
    meter_.opens_.add(Clock::now() - watch_.began());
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

  Piece next() override {
    const Piece piece = watch_.during("reading", [&] { return inner_->next(); });
    if (piece.transferred > 0) meter_.count_read(piece.transferred, watch_.began());
    return piece;
  }

 private:
  MeteredStorage& meter_;
  Watch watch_;
  std::unique_ptr<Input> inner_;
};

MeteredStorage::MeteredStorage(std::unique_ptr<Storage> inner, Activities& activities)
    : inner_(std::move(inner)), activities_(activities), second_ends_(Clock::now() + kSecond) {}

void MeteredStorage::count_read(uint64_t bytes, Instant began) {
  const Instant now = Clock::now();
  reads_.add(now - began);
  if (now >= second_ends_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(mutex_);
    while (now >= second_ends_.load()) close_second();
  }
  if (bytes_.fetch_add(bytes, std::memory_order_relaxed) == 0) first_read_ = now - began;
}

void MeteredStorage::close_second() {
  const uint64_t total = bytes_;
  bytes_by_second_.push_back(total - std::exchange(bytes_in_closed_seconds_, total));
  second_ends_ = second_ends_.load() + kSecond;
}

void MeteredStorage::restart(Instant origin) {
  take();
  second_ends_ = origin + kSecond;
}

Traffic MeteredStorage::take() {
  close_second();
  bytes_in_closed_seconds_ = 0;
  return {bytes_.exchange(0), opens_.take(), reads_.take(), std::exchange(bytes_by_second_, {}),
          to_seconds(first_read_.exchange({}))};
}

std::unique_ptr<Input> MeteredStorage::open(const std::string& path, Access access) {
  return std::make_unique<MeteredInput>(*this, path, access);
}

std::unique_ptr<Output> MeteredStorage::create(const std::string& path, uint64_t size, bool durable) {
  return std::make_unique<WatchedOutput>(*inner_, activities_, path, size, durable);
}

std::optional<uint64_t> MeteredStorage::size(const std::string& path) {
  return Watch(activities_, path).during("looking at", [&] { return inner_->size(path); });
}

void MeteredStorage::list(const std::string& folder, const Visitor& visit) {
  Watch watch(activities_, folder);
  watch.during("listing", [&] {
    inner_->list(folder, [&](std::string_view name, bool is_folder) {
      watch.pause_for([&] { visit(name, is_folder); });
    });
  });
}

void MeteredStorage::walk(const std::string& folder, const FileVisitor& visit) {
  Watch watch(activities_, folder);
  watch.during("listing", [&] {
    inner_->walk(folder,
                 [&](std::string_view path, uint64_t size) { watch.pause_for([&] { visit(path, size); }); });
  });
}

void MeteredStorage::publish(const std::string& path, Bytes text) {
  Watch(activities_, path).during("writing", [&] { inner_->publish(path, text); });
}

void MeteredStorage::rename(const std::string& from, const std::string& to) {
  Watch(activities_, from).during("renaming", [&] { inner_->rename(from, to); });
}

void MeteredStorage::remove(const std::string& path) {
  Watch(activities_, path).during("removing", [&] { inner_->remove(path); });
}

void MeteredStorage::sync_names(const std::string& folder) {
  Watch(activities_, folder).during("syncing", [&] { inner_->sync_names(folder); });
}

void MeteredStorage::evict(const std::string& path) {
  // Clearing caches may rightly take long, and is never a stall.
  inner_->evict(path);
}

}  // namespace feedbench

#pragma once

#include <atomic>
#include <mutex>

#include "base/activity.hpp"
#include "base/traffic.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// Wraps a back end: counts and times its opens and reads, and publishes every call to the watchdog.
class MeteredStorage final : public Storage {
 public:
  MeteredStorage(std::unique_ptr<Storage> inner, Activities& activities);

  /// Forgets the traffic so far, and counts seconds from `origin`. No read may be under way.
  void restart(Instant origin);
  /// The traffic since the restart. No read may be under way.
  Traffic take();
  [[nodiscard]] uint64_t bytes_read() const { return bytes_; }

  std::unique_ptr<Input> open(const std::string& path, Access access) override;
  std::unique_ptr<Output> create(const std::string& path, uint64_t size, bool durable) override;
  std::optional<uint64_t> size(const std::string& path) override;
  void list(const std::string& folder, const Visitor& visit) override;
  void walk(const std::string& folder, const FileVisitor& visit) override;
  void publish(const std::string& path, Bytes text) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  void sync_names(const std::string& folder) override;
  void evict(const std::string& path) override;
  Requests take_requests() override { return inner_->take_requests(); }

 private:
  class MeteredInput;
  void count_read(uint64_t bytes, Instant began);
  void close_second();

  std::unique_ptr<Storage> inner_;
  Activities& activities_;
  LiveHistogram opens_;
  LiveHistogram reads_;
  std::atomic<uint64_t> bytes_{0};
  std::atomic<Duration> first_read_{Duration::zero()};
  std::atomic<Instant> second_ends_;
  std::mutex mutex_;
  std::vector<uint64_t> bytes_by_second_;
  uint64_t bytes_in_closed_seconds_ = 0;
};

}  // namespace feedbench

#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "base/activity.hpp"
#include "stats/io_stats.hpp"
#include "storage/storage.hpp"

namespace feedbench {

class LoadMeter;

/// Wraps a back end: counts and times its calls by operation, and shows them to the watchdog while they run.
///
/// `open`, `create` and `write_into` are opens. `Input::next` is a read, and so is each one that a queue
/// completes. `Output::append` is a write, and `remove` a delete.
/// `Output::commit`, `sync_file` and `sync_names` are syncs if they made something durable. A call that fails
/// is not counted, nor is a read or a write of no bytes. The other calls are only watched.
class MeteredStorage final : public Storage {
 public:
  /// `activities` must outlive this object. Seconds count from now until the first restart.
  MeteredStorage(std::unique_ptr<Storage> inner, Activities& activities);
  MeteredStorage(const MeteredStorage&) = delete;
  MeteredStorage& operator=(const MeteredStorage&) = delete;
  ~MeteredStorage() override;

  /// Forgets the calls so far, and counts seconds from `origin`. No metered call may be under way.
  void restart(Instant origin);
  /// Returns the calls since the restart, and restarts from now. No metered call may be under way.
  IoStats take();
  /// The bytes read since the restart. Any thread may ask at any time.
  [[nodiscard]] uint64_t bytes_read() const;
  /// The calls of one operation, and their bytes.
  struct Tally {
    uint64_t calls = 0;
    uint64_t bytes = 0;
  };
  /// Those since the restart, likewise. It takes some microseconds.
  [[nodiscard]] Tally tally(Operation operation) const;
  /// The latencies of the reads since the restart, likewise. It takes some microseconds.
  [[nodiscard]] Histogram read_latencies() const;

  std::unique_ptr<Input> open(const std::string& path, Access access) override;
  std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape) override;
  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override;
  void extend(const std::string& path, uint64_t size) override;
  std::unique_ptr<Output> write_into(const std::string& path, uint64_t offset) override;
  [[nodiscard]] bool commits_atomically() const override { return inner_->commits_atomically(); }
  std::optional<uint64_t> size(const std::string& path) override;
  bool can_list(const std::string& folder) override;
  void list(const std::string& folder, const Visitor& visit) override;
  void list_non_files(const std::string& folder, const NonFileVisitor& visit) override;
  void walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) override;
  void publish(const std::string& path, Bytes text) override;
  bool publish_if_absent(const std::string& path, Bytes text) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  void remove_folder(const std::string& path) override;
  void abort_upload(const std::string& path, const std::string& id) override;
  bool sync_names(const std::string& folder) override;
  bool sync_file(const std::string& path) override;
  void evict(const std::string& path) override;
  Requests take_requests() override { return inner_->take_requests(); }

 private:
  class Counter;
  class MeteredInput;
  class MeteredOutput;
  class MeteredQueue;
  /// Makes the counter if this is the first such operation. Otherwise it takes no lock.
  Counter& counter(Operation operation);
  Counter& make_counter(Operation operation);

  std::unique_ptr<Storage> inner_;
  Activities& activities_;
  std::unique_ptr<LoadMeter> load_;
  /// By operation. A counter takes 30 KB, so each is null until its operation first happens.
  std::array<std::atomic<Counter*>, kOperations.size()> counters_{};
  std::mutex mutex_;  ///< Guards the two members below, and the making of a counter.
  std::vector<std::unique_ptr<Counter>> owned_counters_;
  Instant origin_;
};

}  // namespace feedbench

#include "storage/simulated.hpp"

#include <mutex>
#include <utility>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "scratch.hpp"

namespace feedbench {
namespace {

/// Transfers queue for one link, in the order in which they are asked for.
class SharedLink {
 public:
  explicit SharedLink(double bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  /// When a transfer that is asked for now has passed.
  Instant reserve(uint64_t bytes) {
    if (bytes_per_second_ == 0) return Clock::now();
    const std::lock_guard lock(mutex_);
    free_at_ = std::max(free_at_, Clock::now()) +
               from_seconds(std::min(static_cast<double>(bytes) / bytes_per_second_, 1e6));
    return free_at_;
  }

 private:
  double bytes_per_second_;
  std::mutex mutex_;
  Instant free_at_;
};

class SimulatedInput final : public Input {
 public:
  SimulatedInput(FileImage file, SharedLink& link, Duration latency)
      : file_(std::move(file)), link_(link), latency_(latency) {}

  [[nodiscard]] uint64_t size() const override { return file_.size; }

  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    position_ = offset;
    end_ = offset + length;
    piece_size_ = piece_size;
  }

  Piece next() override {
    if (position_ >= end_) return {};
    const Buffer buffer = thread_scratch(std::min(piece_size_, end_ - position_));
    const Instant done = link_.reserve(buffer.size()) + latency_;
    file_.fill(position_, buffer);
    position_ += buffer.size();
    sleep_until(done);
    return {{buffer.data(), buffer.size()}, buffer.size()};
  }

 private:
  FileImage file_;
  SharedLink& link_;
  Duration latency_;
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  uint64_t piece_size_ = 0;
};

class SimulatedOutput final : public Output {
 public:
  SimulatedOutput(SharedLink& link, bool durable) : link_(link), durable_(durable) {}
  void append(Bytes bytes) override { sleep_until(std::exchange(done_, link_.reserve(bytes.size()))); }
  bool commit() override {
    sleep_until(done_);
    return durable_;
  }

 private:
  SharedLink& link_;
  bool durable_;
  Instant done_;
};

class SimulatedStorage final : public Storage {
 public:
  explicit SimulatedStorage(SimulatedOptions options)
      : options_(std::move(options)), link_(options_.bytes_per_second) {}

  std::unique_ptr<Input> open(const std::string& path, Access /*access*/) override {
    const Instant done = Clock::now() + from_seconds(options_.open_latency);
    auto file = options_.files(path);
    if (!file) throw failure(ErrorCode::kNotFound, path + " is missing from the simulated storage");
    sleep_until(done);
    return std::make_unique<SimulatedInput>(std::move(*file), link_, from_seconds(options_.read_latency));
  }

  std::unique_ptr<Output> create(const std::string& /*path*/, uint64_t /*size*/, bool durable) override {
    sleep_until(Clock::now() + from_seconds(options_.open_latency));
    return std::make_unique<SimulatedOutput>(link_, durable);
  }

  std::optional<uint64_t> size(const std::string& path) override {
    const auto file = options_.files(path);
    return file ? std::optional(file->size) : std::nullopt;
  }

  void list(const std::string& /*folder*/, const Visitor& /*visit*/) override {}
  void walk(const std::string& /*folder*/, const FileVisitor& /*visit*/) override {}
  void publish(const std::string& /*path*/, Bytes /*text*/) override {}
  void rename(const std::string& /*from*/, const std::string& /*to*/) override {}
  void remove(const std::string& /*path*/) override {}
  bool sync_names(const std::string& /*folder*/) override { return false; }
  void evict(const std::string& /*path*/) override {}

 private:
  SimulatedOptions options_;
  SharedLink link_;
};

}  // namespace

std::unique_ptr<Storage> simulated_storage(SimulatedOptions options) {
  return std::make_unique<SimulatedStorage>(std::move(options));
}

}  // namespace feedbench

#include "storage/simulated.hpp"

#include <queue>
#include <utility>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "simulated_tree.hpp"
#include "storage/read_queue.hpp"
#include "storage/scratch.hpp"

namespace feedbench {
namespace {

/// Transfers queue for one link, in the order in which they are asked for.
class SharedLink {
 public:
  SharedLink(double bytes_per_second, SimulatedLink link)
      : bytes_per_second_(bytes_per_second * link.share),
        free_at_(link.free_at != nullptr ? *link.free_at : own_free_at_) {}

  /// Queues a transfer, and returns the time at which it will end. Any thread may call it.
  Instant reserve(uint64_t bytes) {
    if (bytes_per_second_ == 0) return Clock::now();
    // The limit keeps a tiny bandwidth from overflowing the clock.
    constexpr double kLongestTransferSeconds = 1e6;
    const double seconds = std::min(static_cast<double>(bytes) / bytes_per_second_, kLongestTransferSeconds);
    const int64_t length = from_seconds(seconds).count();
    const int64_t now = Clock::now().time_since_epoch().count();
    int64_t free_at = free_at_;
    while (!free_at_.compare_exchange_weak(free_at, std::max(free_at, now) + length)) continue;
    return Instant(Duration(std::max(free_at, now) + length));
  }

 private:
  double bytes_per_second_;
  std::atomic<int64_t> own_free_at_{0};
  std::atomic<int64_t>& free_at_;  ///< As in `SimulatedLink`.
};

/// How long reads take after their transfer. Any thread may use it.
class ReadLatency {
 public:
  explicit ReadLatency(const SimulatedOptions& options)
      : usual_(from_seconds(options.read_latency)),
        tail_(from_seconds(options.tail_latency)),
        tail_share_(options.tail_share) {}

  /// That of one more read.
  Duration next() {
    if (tail_share_ == 0) return usual_;
    const double chance = unit_fraction(derive_seed(seed_, reads_.fetch_add(1)));
    return chance < tail_share_ ? usual_ + tail_ : usual_;
  }

 private:
  Duration usual_;
  Duration tail_;
  double tail_share_;
  uint64_t seed_ = fresh_seed();
  std::atomic<uint64_t> reads_{0};
};

/// It knows when each read will end as soon as that is submitted, and so needs no threads.
class SimulatedQueue final : public ReadQueue {
 public:
  SimulatedQueue(const QueueShape& shape, std::vector<FileImage> files, SharedLink& link,
                 ReadLatency& latency)
      : files_(std::move(files)),
        link_(link),
        latency_(latency),
        read_bytes_(shape.read_bytes),
        buffers_(memory_.get(shape.slots * read_bytes_)) {}

  void submit(const QueuedRead& read) override {
    const uint64_t size = files_[read.file].size;
    const uint64_t length = std::min(read_bytes_, size - std::min(size, read.offset));
    const Instant began = Clock::now();
    in_flight_.push({.read = read,
                     .bytes = {buffer_of(read).data(), length},
                     .began = began,
                     .ended = link_.reserve(length) + latency_.next()});
    unfilled_.push_back({.read = read, .length = length});
  }

  std::span<const FinishedRead> wait(Instant deadline) override {
    // The bytes are made during the simulated transfers, so that making them does not add to their time.
    for (const auto& [read, length] : unfilled_) {
      if (length > 0) files_[read.file].fill(read.offset, buffer_of(read).first(length));
    }
    unfilled_.clear();
    sleep_until(in_flight_.empty() ? deadline : std::min(deadline, in_flight_.top().ended));
    finished_.clear();
    const Instant now = Clock::now();
    while (!in_flight_.empty() && in_flight_.top().ended <= now) {
      finished_.push_back(in_flight_.top());
      in_flight_.pop();
    }
    return finished_;
  }

 private:
  struct EndsLater {
    bool operator()(const FinishedRead& one, const FinishedRead& other) const {
      return one.ended > other.ended;
    }
  };
  struct Unfilled {
    QueuedRead read;
    uint64_t length = 0;
  };

  [[nodiscard]] Buffer buffer_of(const QueuedRead& read) const {
    return buffers_.subspan(read.slot * read_bytes_, read_bytes_);
  }

  std::vector<FileImage> files_;
  SharedLink& link_;
  ReadLatency& latency_;
  uint64_t read_bytes_;
  Scratch memory_;
  Buffer buffers_;  ///< Those of all slots, one after another.
  std::priority_queue<FinishedRead, std::vector<FinishedRead>, EndsLater> in_flight_;
  std::vector<Unfilled> unfilled_;
  std::vector<FinishedRead> finished_;
};

class SimulatedInput final : public Input {
 public:
  SimulatedInput(FileImage file, SharedLink& link, ReadLatency& latency)
      : file_(std::move(file)), link_(link), latency_(latency) {}

  [[nodiscard]] uint64_t size() const override { return file_.size; }

  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    position_ = offset;
    end_ = offset + length;
    piece_size_ = piece_size;
  }

  Piece next() override {
    if (position_ >= end_) return {};
    const uint64_t length = std::min(piece_size_, end_ - position_);
    const Instant transferred = link_.reserve(length);
    // The bytes are made during the simulated transfer, so that making them does not add to its time.
    const Buffer buffer = thread_scratch(ignores_bytes_ ? 0 : length);
    if (!ignores_bytes_) file_.fill(position_, buffer);
    position_ += length;
    sleep_until(transferred + latency_.next());
    return {.bytes = Bytes(buffer.data(), buffer.size()),
            .transferred = length,
            .ignored = length - buffer.size()};
  }

  void ignore_bytes() override { ignores_bytes_ = true; }

 private:
  FileImage file_;
  SharedLink& link_;
  ReadLatency& latency_;
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  uint64_t piece_size_ = 0;
  bool ignores_bytes_ = false;
};

class SimulatedOutput final : public Output {
 public:
  SimulatedOutput(std::shared_ptr<SimulatedFile> file, SharedLink& link, bool durable)
      : file_(std::move(file)), link_(link), durable_(durable) {}

  void append(Bytes bytes) override {
    // One write stays in flight, so that producing the next one's bytes does not leave the link idle.
    const Instant previous_done = done_;
    done_ = link_.reserve(bytes.size());
    sleep_until(previous_done);
    file_->size += bytes.size();
  }

  bool commit() override {
    sleep_until(done_);
    return durable_;
  }

 private:
  std::shared_ptr<SimulatedFile> file_;
  SharedLink& link_;
  bool durable_;
  Instant done_;  ///< When the latest write ends.
};

/// What a written file holds now: as much of its recipe's image as has been appended.
FileImage image_of(const SimulatedFile& file, const std::string& path) {
  const uint64_t size = file.size;
  FileImage whole = file.recipe ? file.recipe() : FileImage();
  const auto fill = [whole = std::move(whole), path](uint64_t offset, Buffer out) {
    if (offset + out.size() > whole.size) {
      throw failure(
          ErrorCode::kUnsupported,
          path + " cannot be read back: simulated storage keeps no bytes, and has no recipe for these",
          "use real storage");
    }
    whole.fill(offset, out);
  };
  return {.size = size, .fill = fill};
}

std::shared_ptr<SimulatedFile> make_file(uint64_t size, Recipe recipe) {
  auto file = std::make_shared<SimulatedFile>();
  file->size = size;
  file->recipe = std::move(recipe);
  return file;
}

Error missing_file(const std::string& path) {
  return failure(ErrorCode::kNotFound, path + " is missing from the simulated storage");
}

class SimulatedStorage final : public Storage {
 public:
  explicit SimulatedStorage(SimulatedOptions options)
      : options_(std::move(options)),
        written_(options_.written ? options_.written : std::make_shared<SimulatedFiles>()),
        tree_(written_->tree()),
        link_(options_.bytes_per_second, options_.link),
        read_latency_(options_) {}

  std::unique_ptr<Input> open(const std::string& path, Access /*access*/) override {
    const Instant done = Clock::now() + from_seconds(options_.open_latency);
    FileImage image = image_at(path);
    sleep_until(done);
    return std::make_unique<SimulatedInput>(std::move(image), link_, read_latency_);
  }

  std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape) override {
    std::vector<FileImage> images;
    images.reserve(shape.paths.size());
    for (const std::string& path : shape.paths) images.push_back(image_at(path));
    return std::make_unique<SimulatedQueue>(shape, std::move(images), link_, read_latency_);
  }

  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    sleep_until(Clock::now() + from_seconds(options_.open_latency));
    const auto empty = make_file(0, file.recipe);
    tree_.put(path, empty);
    return std::make_unique<SimulatedOutput>(empty, link_, file.durable);
  }

  std::optional<uint64_t> size(const std::string& path) override {
    const auto written = tree_.find(path);
    if (written) return written->size.load();
    const auto initial = initial_file(path);
    if (initial) return initial->size;
    return std::nullopt;
  }

  void list(const std::string& folder, const Visitor& visit) override {
    for (const auto& entry : tree_.list(folder)) visit(entry.name, entry.is_folder);
  }

  void walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) override {
    walk_below(folder + "/", "", visit, enters);
  }

  void publish(const std::string& path, Bytes text) override {
    const auto kept = std::make_shared<const std::string>(text);
    const Filler fill = [kept](uint64_t offset, Buffer out) { kept->copy(out.data(), out.size(), offset); };
    const Recipe recipe = [size = kept->size(), fill] { return FileImage{.size = size, .fill = fill}; };
    tree_.put(path, make_file(kept->size(), recipe));
  }

  void rename(const std::string& from, const std::string& to) override {
    const auto initial = initial_file(from);
    const bool was_written = tree_.rename(from, to);
    if (!was_written) {
      if (!initial) throw missing_file(from);
      const Recipe recipe = [files = options_.files, from] { return files(from).value(); };
      tree_.put(to, make_file(initial->size, recipe));
    }
    if (initial) tree_.hide_initial(from);
  }

  void remove(const std::string& path) override {
    if (initial_file(path)) tree_.hide_initial(path);
    tree_.remove(path);
  }

  void remove_folder(const std::string& path) override {
    const bool is_file = tree_.find(path) != nullptr;
    if (!is_file) tree_.remove(path);
  }

  bool sync_names(const std::string& /*folder*/) override { return false; }
  void evict(const std::string& /*path*/) override {}

 private:
  /// Throws `kNotFound` if there is no such file.
  FileImage image_at(const std::string& path) {
    const auto file = tree_.find(path);
    std::optional<FileImage> image = file ? image_of(*file, path) : initial_file(path);
    if (!image) throw missing_file(path);
    return std::move(*image);
  }

  /// The file that was at a path from the start, unless it has gone. A written file there hides it.
  std::optional<FileImage> initial_file(const std::string& path) {
    if (!options_.files || tree_.hides_initial(path)) return std::nullopt;
    return options_.files(path);
  }

  void walk_below(const std::string& root, const std::string& prefix, const FileVisitor& visit,
                  const FolderFilter& enters) {
    for (const auto& entry : tree_.list(root + prefix)) {
      const std::string relative = prefix + entry.name;
      if (!entry.is_folder) {
        visit(relative, entry.size);
      } else if (enters(relative)) {
        walk_below(root, relative + "/", visit, enters);
      }
    }
  }

  SimulatedOptions options_;
  std::shared_ptr<SimulatedFiles> written_;
  SimulatedFiles::Tree& tree_;
  SharedLink link_;
  ReadLatency read_latency_;
};

}  // namespace

std::unique_ptr<Storage> simulated_storage(SimulatedOptions options) {
  return std::make_unique<SimulatedStorage>(std::move(options));
}

}  // namespace feedbench

#include "storage/faulty.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "storage/forwarding.hpp"

namespace feedbench {
namespace {

/// The faults that a call has to carry out itself.
struct Effect {
  bool ends_early = false;       ///< A `ShortRead`.
  bool lost = false;             ///< A `LostWrite`.
  std::optional<uint64_t> flip;  ///< The position of a `FlippedByte`.
};

/// Numbers the calls and asks the plan about each.
class Injector {
 public:
  explicit Injector(FaultPlan plan) : plan_(std::move(plan)) {}

  /// Call it first in each call. It throws an Error and waits out a Delay, and returns any other fault.
  Effect begin(CallKind kind, std::string_view path) {
    const uint64_t number = calls_.fetch_add(1);
    const std::optional<Fault> fault = plan_({.kind = kind, .path = path, .number = number});
    if (!fault) return {};
    if (const auto* error = std::get_if<Error>(&*fault)) throw Error(*error);
    if (const auto* delay = std::get_if<Delay>(&*fault)) sleep_until(Clock::now() + delay->duration);
    if (const auto* flip = std::get_if<FlippedByte>(&*fault)) return {.flip = flip->position};
    return {.ends_early = std::holds_alternative<ShortRead>(*fault),
            .lost = std::holds_alternative<LostWrite>(*fault)};
  }

 private:
  FaultPlan plan_;
  std::atomic<uint64_t> calls_{0};
};

void invert(char& byte) { byte = static_cast<char>(~byte); }

/// A copy of `bytes` in which the byte at `position`, modulo their number, is inverted.
std::string with_flip(Bytes bytes, uint64_t position) {
  std::string copy(bytes);
  if (!copy.empty()) invert(copy[position % copy.size()]);
  return copy;
}

/// The offsets that were flipped on their way into one file. Any thread may call it.
class Flips {
 public:
  void add(uint64_t offset) {
    const std::lock_guard lock(mutex_);
    offsets_.push_back(offset);
  }

  /// Makes the same flips in `bytes`, which are those of the file from the offset `start` on.
  void apply(uint64_t start, Buffer bytes) {
    const std::lock_guard lock(mutex_);
    for (const uint64_t offset : offsets_) {
      if (offset >= start && offset - start < bytes.size()) invert(bytes[offset - start]);
    }
  }

 private:
  std::mutex mutex_;
  std::vector<uint64_t> offsets_;
};

/// A recipe whose images also have the flips, including those that are added later.
Recipe with_flips(const Recipe& recipe, const std::shared_ptr<Flips>& flips) {
  if (!recipe) return {};
  return [recipe, flips] {
    FileImage image = recipe();
    image.fill = [fill = image.fill, flips](uint64_t offset, Buffer out) {
      fill(offset, out);
      flips->apply(offset, out);
    };
    return image;
  };
}

class FaultyInput final : public ForwardingInput {
 public:
  FaultyInput(std::unique_ptr<Input> inner, Injector& injector, std::string path, bool ends_early)
      : ForwardingInput(std::move(inner)),
        injector_(injector),
        path_(std::move(path)),
        size_(ends_early ? ForwardingInput::size() / 2 : ForwardingInput::size()),
        file_end_(size_) {}

  [[nodiscard]] uint64_t size() const override {
    injector_.begin(CallKind::kInputSize, path_);
    return size_;
  }

  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    injector_.begin(CallKind::kSelect, path_);
    ForwardingInput::select(offset, length, piece_size);
    position_ = offset;
    range_end_ = offset + length;
  }

  Piece next() override {
    const Effect effect = injector_.begin(CallKind::kNext, path_);
    if (position_ >= range_end_) return {};
    Piece piece = ForwardingInput::next();
    if (effect.ends_early) file_end_ = std::min(file_end_, position_ + (piece.bytes.size() / 2));
    if (position_ >= file_end_) throw cut_short();
    if (position_ + piece.bytes.size() > file_end_) {
      piece.bytes = piece.bytes.substr(0, file_end_ - position_);
      piece.transferred = piece.bytes.size();
    }
    position_ += piece.bytes.size();
    if (effect.flip) {
      // The inner bytes are read-only, so the piece is a copy, which lasts until the thread's next flip.
      thread_local std::string flipped;
      flipped = with_flip(piece.bytes, *effect.flip);
      piece.bytes = flipped;
    }
    return piece;
  }

  /// Faults need the bytes.
  void ignore_bytes() override {}

 private:
  [[nodiscard]] Error cut_short() const {
    return failure(ErrorCode::kDamaged,
                   fmt::format("{} was cut short while being read: it ends before byte {} of {}", path_,
                               position_ + 1, size_));
  }

  Injector& injector_;
  std::string path_;
  uint64_t size_;
  uint64_t file_end_;  ///< Below the size once the file has shrunk.
  uint64_t position_ = 0;
  uint64_t range_end_ = 0;
};

/// Stands in for a file whose creation was lost.
class DiscardingOutput final : public Output {
 public:
  explicit DiscardingOutput(bool durable) : durable_(durable) {}
  void append(Bytes /*bytes*/) override {}
  bool commit() override { return durable_; }

 private:
  bool durable_;
};

class FaultyOutput final : public ForwardingOutput {
 public:
  FaultyOutput(std::unique_ptr<Output> inner, Injector& injector, std::string path, bool durable,
               std::shared_ptr<Flips> flips)
      : ForwardingOutput(std::move(inner)),
        injector_(injector),
        path_(std::move(path)),
        durable_(durable),
        flips_(std::move(flips)) {}

  void append(Bytes bytes) override {
    const Effect effect = injector_.begin(CallKind::kAppend, path_);
    if (effect.lost) return;
    if (effect.flip && !bytes.empty()) {
      flips_->add(size_ + (*effect.flip % bytes.size()));
      ForwardingOutput::append(with_flip(bytes, *effect.flip));
    } else {
      ForwardingOutput::append(bytes);
    }
    size_ += bytes.size();
  }

  bool commit() override {
    const Effect effect = injector_.begin(CallKind::kCommit, path_);
    if (effect.lost) return durable_;
    return ForwardingOutput::commit();
  }

 private:
  Injector& injector_;
  std::string path_;
  bool durable_;
  std::shared_ptr<Flips> flips_;
  uint64_t size_ = 0;
};

class FaultyStorage final : public ForwardingStorage {
 public:
  FaultyStorage(std::unique_ptr<Storage> inner, FaultPlan plan)
      : ForwardingStorage(std::move(inner)), injector_(std::move(plan)) {}

  std::unique_ptr<Input> open(const std::string& path, Access access) override {
    const Effect effect = injector_.begin(CallKind::kOpen, path);
    return std::make_unique<FaultyInput>(ForwardingStorage::open(path, access), injector_, path,
                                         effect.ends_early);
  }

  /// Each read is then an `open` and a `next` of this storage, and so can get a fault.
  std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape) override {
    return Storage::open_queue(shape);  // NOLINT(bugprone-parent-virtual-call)
  }

  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    const Effect effect = injector_.begin(CallKind::kCreate, path);
    const auto flips = std::make_shared<Flips>();
    NewFile passed_on = file;
    passed_on.recipe = with_flips(file.recipe, flips);
    std::unique_ptr<Output> inner;
    if (effect.lost) {
      inner = std::make_unique<DiscardingOutput>(file.durable);
    } else {
      inner = ForwardingStorage::create(path, passed_on);
    }
    return std::make_unique<FaultyOutput>(std::move(inner), injector_, path, file.durable, flips);
  }

  void extend(const std::string& path, uint64_t size) override {
    const Effect effect = injector_.begin(CallKind::kCreate, path);
    if (!effect.lost) ForwardingStorage::extend(path, size);
  }

  std::unique_ptr<Output> write_into(const std::string& path, uint64_t offset) override {
    const Effect effect = injector_.begin(CallKind::kCreate, path);
    std::unique_ptr<Output> inner;
    if (effect.lost) {
      inner = std::make_unique<DiscardingOutput>(/*durable=*/false);
    } else {
      inner = ForwardingStorage::write_into(path, offset);
    }
    return std::make_unique<FaultyOutput>(std::move(inner), injector_, path, /*durable=*/false,
                                          std::make_shared<Flips>());
  }

  std::optional<uint64_t> size(const std::string& path) override {
    injector_.begin(CallKind::kSize, path);
    return ForwardingStorage::size(path);
  }

  void list(const std::string& folder, const Visitor& visit) override {
    injector_.begin(CallKind::kList, folder);
    ForwardingStorage::list(folder, visit);
  }

  void walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) override {
    injector_.begin(CallKind::kWalk, folder);
    ForwardingStorage::walk(folder, visit, enters);
  }

  void publish(const std::string& path, Bytes text) override {
    const Effect effect = injector_.begin(CallKind::kPublish, path);
    if (effect.flip) {
      ForwardingStorage::publish(path, with_flip(text, *effect.flip));
    } else if (!effect.lost) {
      ForwardingStorage::publish(path, text);
    }
  }

  void rename(const std::string& from, const std::string& to) override {
    const Effect effect = injector_.begin(CallKind::kRename, from);
    if (!effect.lost) ForwardingStorage::rename(from, to);
  }

  void remove(const std::string& path) override {
    const Effect effect = injector_.begin(CallKind::kRemove, path);
    if (!effect.lost) ForwardingStorage::remove(path);
  }

  bool sync_names(const std::string& folder) override {
    const Effect effect = injector_.begin(CallKind::kSyncNames, folder);
    if (effect.lost) return true;
    return ForwardingStorage::sync_names(folder);
  }

  bool sync_file(const std::string& path) override {
    injector_.begin(CallKind::kSyncFile, path);
    return ForwardingStorage::sync_file(path);
  }

  void evict(const std::string& path) override {
    injector_.begin(CallKind::kEvict, path);
    ForwardingStorage::evict(path);
  }

  Requests take_requests() override {
    injector_.begin(CallKind::kTakeRequests, {});
    return ForwardingStorage::take_requests();
  }

 private:
  Injector injector_;
};

}  // namespace

bool applies_to(const Fault& fault, CallKind kind) {
  using enum CallKind;
  const auto is_one_of = [kind](std::initializer_list<CallKind> kinds) {
    return std::ranges::find(kinds, kind) != kinds.end();
  };
  if (std::holds_alternative<ShortRead>(fault)) return is_one_of({kOpen, kNext});
  if (std::holds_alternative<FlippedByte>(fault)) return is_one_of({kNext, kAppend, kPublish});
  if (std::holds_alternative<LostWrite>(fault))
    return is_one_of({kCreate, kAppend, kCommit, kPublish, kRename, kRemove, kSyncNames});
  return true;
}

std::unique_ptr<Storage> faulty_storage(std::unique_ptr<Storage> inner, FaultPlan plan) {
  return std::make_unique<FaultyStorage>(std::move(inner), std::move(plan));
}

}  // namespace feedbench

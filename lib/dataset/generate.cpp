#include "dataset/generate.hpp"

#include <fmt/core.h>

#include <future>
#include <mutex>
#include <utility>

#include "cluster/values.hpp"

namespace feedbench {
namespace {

/// While one writer waits for its sync, the others keep the storage busy.
constexpr int kWriters = 4;

/// One rank's part of a generation.
class Generator {
 public:
  Generator(Cluster& cluster, Storage& storage, std::string folder, const Manifest& manifest)
      : storage_(storage),
        folder_(std::move(folder)),
        manifest_(manifest),
        spec_(manifest.spec),
        rank_(cluster.rank()),
        ranks_(cluster.size()),
        draws_(spec_.kind) {}

  /// A rank that cannot see rank 0's record would write its files where nobody finds them.
  void check_folder_is_shared() const {
    // A network file system may take a moment to show a new file.
    for (int attempt = 0; attempt < 20; ++attempt) {
      const auto seen = read_manifest(storage_, folder_);
      if (seen && seen->id == manifest_.id) return;
      sleep_until(Clock::now() + std::chrono::milliseconds(150));
    }
    throw failure(
        fmt::format("{} is not the folder that rank 0 sees at that path", folder_),
        "mount the same storage on every host or, for a copy on each, run datagen on each host by itself");
  }

  void take_over(const DatasetSpec& old) const {
    for (const Split split : kSplits) {
      const FileSet from = old.file_set(folder_, split);
      const FileSet to = spec_.file_set(folder_, split);
      // Evaluation files take their shapes after the training files, so more of those change them.
      const bool reshaped =
          split == kValid && old.kind.record_length_stdev > 0 && old.files[kTrain] != spec_.files[kTrain];
      for (uint64_t index = rank_; index < from.count; index += ranks_) {
        if (manifest_.discard_earlier || reshaped) {
          storage_.remove(from.path(index));
        } else if (from != to && storage_.size(from.path(index))) {
          storage_.rename(from.path(index), to.path(index));
        }
      }
    }
  }

  /// Calls `visit` for this rank's share of a dataset's subfolders.
  void for_subfolders(const DatasetSpec& spec, const std::function<void(const std::string&)>& visit) const {
    for (const Split split : kSplits) {
      const FileSet set = spec.file_set(folder_, split);
      for (uint64_t index = rank_; index < std::min(set.subfolders, set.count); index += ranks_)
        visit(set.folder_of(index));
    }
  }

  /// Writes until all is done, a writer fails, or `until`. True when this rank has no more to do.
  bool write_until(Instant until) {
    while (writers_.size() < kWriters && !started_)
      writers_.push_back(std::async(std::launch::async, [this] { write_files(); }));
    started_ = true;
    while (!writers_.empty() && writers_.back().wait_until(until) == std::future_status::ready) {
      auto writer = std::move(writers_.back());
      writers_.pop_back();
      writer.get();
    }
    return writers_.empty();
  }

  void stop() {
    stopped_ = true;
    writers_.clear();
  }

  [[nodiscard]] double share_done() const {
    const uint64_t own = divide_up(spec_.all_files() - std::min(rank_, spec_.all_files()), ranks_);
    return own == 0 ? 1 : static_cast<double>(finished_) / static_cast<double>(own);
  }
  [[nodiscard]] const Generated& totals() const { return totals_; }

 private:
  /// This rank's next file, counted over both splits. Every rank replays all draws, so any count of ranks
  /// agrees.
  std::optional<std::pair<uint64_t, Shape>> next_file() {
    const std::lock_guard lock(mutex_);
    while (drawn_ < spec_.all_files() && !stopped_) {
      const Shape shape = draws_.next();
      if (const uint64_t number = drawn_++; number % ranks_ == rank_) return std::pair(number, shape);
    }
    return std::nullopt;
  }

  void write_files() {
    try {
      while (const auto file = next_file()) write_one(file->first, file->second);
    } catch (...) {
      stopped_ = true;
      throw;
    }
  }

  void write_one(uint64_t number, Shape shape) {
    const Split split = number < spec_.files[kTrain] ? kTrain : kValid;
    const uint64_t index = split == kTrain ? number : number - spec_.files[kTrain];
    const std::string path = spec_.file_set(folder_, split).path(index);
    const FileImage image = spec_.image(split, index, shape);
    // Files are written from start to end, so one of the right size is whole.
    const bool kept = storage_.size(path) == image.size;
    if (!kept) write_file(storage_, path, image, true);
    const std::lock_guard lock(mutex_);
    ++(kept ? totals_.files_kept : totals_.files_written);
    (kept ? totals_.bytes_kept : totals_.bytes_written) += image.size;
    ++finished_;
  }

  Storage& storage_;
  std::string folder_;
  Manifest manifest_;
  DatasetSpec spec_;
  uint64_t rank_;
  uint64_t ranks_;
  std::mutex mutex_;
  ShapeDraws draws_;
  uint64_t drawn_ = 0;
  Generated totals_;
  std::atomic<uint64_t> finished_{0};
  std::atomic<bool> stopped_{false};
  bool started_ = false;
  std::vector<std::future<void>> writers_;
};

/// The ranks meet a few times a second while they write, so that one's failure stops all without delay.
void write_everywhere(Cluster& cluster, Generator& generator, const std::function<void(double)>& progress) {
  try {
    for (bool busy = true; busy;) {
      bool done = false;
      together(cluster, [&] { done = generator.write_until(Clock::now() + std::chrono::milliseconds(500)); });
      if (cluster.rank() == 0) progress(generator.share_done());
      busy = cluster.meet({}, !done).failed;
    }
  } catch (...) {
    generator.stop();
    throw;
  }
}

}  // namespace

Generated generate(Cluster& cluster, Storage& storage, const std::string& data_folder, Manifest manifest,
                   const std::function<void(double)>& progress) {
  Generator generator(cluster, storage, data_folder, manifest);
  const auto record = [&] { on_rank_zero(cluster, [&] { write_manifest(storage, data_folder, manifest); }); };
  record();
  together(cluster, [&] { generator.check_folder_is_shared(); });
  if (!manifest.earlier.empty()) {
    for (const DatasetSpec& old : std::exchange(manifest.earlier, {})) {
      together(cluster, [&] { generator.take_over(old); });
      together(cluster, [&] {
        generator.for_subfolders(old, [&](const std::string& folder) { storage.remove(folder); });
      });
    }
    record();
  }
  write_everywhere(cluster, generator, progress);
  together(cluster, [&] {
    generator.for_subfolders(manifest.spec, [&](const std::string& folder) { storage.sync_names(folder); });
    for (const Split split : kSplits) {
      if (cluster.rank() == 0 && manifest.spec.files[split] > 0)
        storage.sync_names(split_folder(data_folder, split));
    }
  });
  Generated all;
  gather_each(cluster, generator.totals(), [&](int, const Generated& part) {
    all = {all.files_written + part.files_written, all.bytes_written + part.bytes_written,
           all.files_kept + part.files_kept, all.bytes_kept + part.bytes_kept};
  });
  manifest.bytes = all.bytes_written + all.bytes_kept;
  manifest.complete = true;
  record();
  return all;
}

}  // namespace feedbench

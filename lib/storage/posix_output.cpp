#include "posix_output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/activity.hpp"
#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/ownership.hpp"
#include "storage/scratch.hpp"

namespace feedbench {
namespace {

/// The error for a create or a write that has just set `errno`.
Error write_failure(const std::string& path, bool direct) {
  if (direct && errno == EINVAL) {
    return failure(
        ErrorCode::kUnsupported, "the file system refuses O_DIRECT writes to " + path,
        "set " + as_setting("storage.storage_type=local_fs") + ", or choose a folder on another file system");
  }
  return system_failure("write", path);
}

Descriptor create_file(const std::string& path, bool direct) {
  Descriptor file = try_create_own_file(path, direct ? O_DIRECT : 0);
  if (!file) throw write_failure(path, direct);
  return file;
}

/// Writes through the page cache. For a durable file it may start the writeback as it goes.
class BufferedOutput final : public Output {
 public:
  BufferedOutput(std::string path, const NewFile& file)
      : path_(std::move(path)),
        durable_(file.durable),
        writes_back_early_(file.durable && file.writes_back_early),
        file_(create_file(path_, /*direct=*/false)) {}

  void append(Bytes bytes) override {
    write_all(file_.get(), bytes, path_);
    written_ += static_cast<off_t>(bytes.size());
    if (!writes_back_early_ || written_ - writeback_end_ < kWritebackBytes) return;
    // This keeps the device busy while the rest is produced, and the sync at the end short. It is only a
    // hint, so its result is ignored.
    sync_file_range(file_.get(), writeback_end_, written_ - writeback_end_, SYNC_FILE_RANGE_WRITE);
    writeback_end_ = written_;
  }

  bool commit() override {
    await_writeback();
    if (durable_ && fsync(file_.get()) != 0) throw system_failure("sync", path_);
    close_file(std::move(file_), path_);
    return durable_;
  }

 private:
  static constexpr off_t kWritebackBytes = 8 * kMiB;

  /// Waits for the writeback that `append` has started. The sync would do so too, but these steps let the
  /// watchdog see progress.
  void await_writeback() {
    constexpr off_t kStep = 4 * kWritebackBytes;
    for (off_t start = 0; start + kStep <= writeback_end_; start += kStep) {
      const int status = sync_file_range(file_.get(), start, kStep, SYNC_FILE_RANGE_WAIT_BEFORE);
      // The kernel reports a failed write only once, so the sync would not report it again. ENOSYS and EPERM
      // mean that a sandbox forbids the call, and the sync then does all the waiting.
      if (status != 0 && errno != ENOSYS && errno != EPERM) throw system_failure("sync", path_);
      Activities::note_progress();
    }
  }

  std::string path_;
  bool durable_;
  bool writes_back_early_;
  Descriptor file_;
  off_t written_ = 0;
  off_t writeback_end_ = 0;  ///< Writeback has been started for the bytes before this offset.
};

/// O_DIRECT takes only whole blocks from aligned memory. Other bytes pass through a staging buffer, where
/// less than a block stays between calls. The commit pads that to a block, and then cuts the file to its
/// size.
class DirectOutput final : public Output {
 public:
  DirectOutput(std::string path, bool durable)
      : path_(std::move(path)), durable_(durable), file_(create_file(path_, /*direct=*/true)) {
    const std::optional<DirectFileFacts> facts = direct_file_facts(file_);
    if (!facts) throw system_failure("write", path_);
    // The largest alignment suits every file system, and costs only the padding of the last block.
    alignment_ = facts->alignment.value_or(kMostAlignment);
  }

  void append(Bytes bytes) override {
    size_ += bytes.size();
    const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % alignment_ == 0;
    if (aligned && staged_ == 0) {
      const Bytes blocks = bytes.substr(0, align_down(bytes.size(), alignment_));
      write_blocks(blocks);
      bytes.remove_prefix(blocks.size());
    }
    while (!bytes.empty()) {
      const Bytes fitting = bytes.substr(0, kStagingSize - staged_);
      write_through_staging(fitting);
      bytes.remove_prefix(fitting.size());
    }
  }

  bool commit() override {
    if (staged_ > 0) {
      const Buffer block = staging_.get(kStagingSize).first(alignment_);
      std::ranges::fill(block.subspan(staged_), 0);
      write_blocks({block.data(), block.size()});
      if (ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) throw system_failure("write", path_);
    }
    // O_DIRECT bypasses the page cache, but not the device's, and does not make the file's size durable.
    if (durable_ && fsync(file_.get()) != 0) throw system_failure("sync", path_);
    close_file(std::move(file_), path_);
    return durable_;
  }

 private:
  static constexpr uint64_t kStagingSize = 2 * kMiB;

  /// Adds `bytes`, which must fit, to what is staged. Writes the whole blocks, and keeps the rest staged.
  void write_through_staging(Bytes bytes) {
    char* staging = staging_.get(kStagingSize).data();
    bytes.copy(staging + staged_, bytes.size());
    staged_ += bytes.size();
    const uint64_t whole = align_down(staged_, alignment_);
    if (whole == 0) return;
    write_blocks({staging, whole});
    staged_ -= whole;
    std::copy_n(staging + whole, staged_, staging);
  }

  void write_blocks(Bytes blocks) {
    while (!blocks.empty()) {
      const ssize_t written = write(file_.get(), blocks.data(), blocks.size());
      if (written < 0 && errno != EINTR) throw write_failure(path_, /*direct=*/true);
      if (written > 0) blocks.remove_prefix(written);
    }
  }

  std::string path_;
  bool durable_;
  Descriptor file_;
  uint64_t alignment_ = 0;  ///< The size of a block.
  Scratch staging_;         ///< Always asked for at one size, so it keeps its contents.
  uint64_t staged_ = 0;     ///< The bytes in `staging_` that are not written yet.
  uint64_t size_ = 0;       ///< The bytes that have been appended.
};

/// Opens an existing file in order to change it. It follows no link, and refuses a file with a second name,
/// which is not feedbench's to change. When `open` fails, it returns an invalid descriptor with `errno` set.
Descriptor try_open_in_place(const std::string& path, int more_flags) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) throw system_failure("write", path);
  if (!S_ISREG(info.st_mode)) throw not_our_file(path);
  if (info.st_nlink > 1) {
    throw usage_error(path + " has a hard link, which would change with it",
                      "remove one of the file's names yourself, and repeat the command");
  }
  return Descriptor(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC | more_flags));
}

Descriptor open_in_place(const std::string& path) {
  Descriptor file = try_open_in_place(path, 0);
  if (!file) throw system_failure("write", path);
  return file;
}

/// Writes with O_DIRECT, since writers of one file take turns in the page cache, and spend most of their CPU
/// time there. From the first thing that the file system refuses, it goes through the page cache after all.
class InPlaceOutput final : public Output {
 public:
  InPlaceOutput(std::string path, uint64_t offset)
      : path_(std::move(path)), offset_(offset), file_(try_open_in_place(path_, O_DIRECT)) {
    if (!file_) recover();
  }

  void append(Bytes bytes) override {
    while (!bytes.empty()) {
      const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset_));
      if (written < 0) {
        recover();
        continue;
      }
      bytes.remove_prefix(written);
      offset_ += written;
    }
  }

  bool commit() override {
    close_file(std::move(file_), path_);
    return false;
  }

 private:
  /// After a call that has set `errno`: throws, unless the call is worth another try.
  void recover() {
    if (errno == EINTR && file_) return;
    if (errno != EINVAL || !is_direct_) throw system_failure("write", path_);
    if (file_) close_file(std::move(file_), path_);
    file_ = open_in_place(path_);
    is_direct_ = false;
  }

  std::string path_;
  uint64_t offset_;  ///< Of the next append.
  Descriptor file_;
  bool is_direct_ = true;
};

}  // namespace

std::unique_ptr<Output> buffered_output(const std::string& path, const NewFile& file) {
  return std::make_unique<BufferedOutput>(path, file);
}

std::unique_ptr<Output> direct_output(const std::string& path, bool durable) {
  return std::make_unique<DirectOutput>(path, durable);
}

void extend_file(const std::string& path, uint64_t size) {
  Descriptor file = open_in_place(path);
  struct stat info{};
  if (fstat(file.get(), &info) != 0) throw system_failure("extend", path);
  if (static_cast<uint64_t>(info.st_size) >= size) return;
  // fallocate is missing on some file systems, and on others takes as long as writing the bytes.
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) throw system_failure("extend", path);
  close_file(std::move(file), path);
}

std::unique_ptr<Output> in_place_output(const std::string& path, uint64_t offset) {
  return std::make_unique<InPlaceOutput>(path, offset);
}

}  // namespace feedbench

#include "mapped_input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/advice.hpp"
#include "bus_errors.hpp"
#include "posix_input.hpp"
#include "storage/scratch.hpp"

namespace feedbench {
namespace {

/// The error for an mmap that has just set `errno`.
Error mapping_failure(const std::string& path) {
  const std::string read_instead = "set " + as_setting("reader.access=read");
  if (errno == ENODEV || errno == EINVAL)
    return failure(ErrorCode::kUnsupported, "the file system cannot map " + path, read_instead);
  if (errno == ENOMEM) {
    return failure("cannot map " + path + ": this rank has too many mappings, or too little address space",
                   "raise vm.max_map_count or `ulimit -v`, or " + read_instead);
  }
  return system_failure("map", path);
}

}  // namespace

class MappedFiles::Mapping {
 public:
  Mapping(MappedFiles& files, std::string path) : files_(files), path_(std::move(path)) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (address_ != nullptr) munmap(address_, size_);
    files_.forget(path_);
  }

  /// Opens and maps the file, unless that has been done. Returns whether it did so now.
  bool map_once(Access access) {
    const std::lock_guard lock(mutex_);
    if (is_mapped_) return false;
    const Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat info{};
    if (!file || fstat(file.get(), &info) != 0) throw read_failure("open", path_, /*direct=*/false);
    size_ = info.st_size;
    // An empty file cannot be mapped, and need not be.
    void* const address = size_ == 0 ? nullptr : mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.get(), 0);
    if (address == MAP_FAILED) throw mapping_failure(path_);
    // This is only advice, so a file system may refuse it.
    if (access == Access::kForward) posix_fadvise(file.get(), 0, info.st_size, POSIX_FADV_SEQUENTIAL);
    address_ = address;
    is_mapped_ = true;
    return true;
  }

  [[nodiscard]] Bytes bytes() const { return {static_cast<const char*>(address_), size_}; }

  /// Takes the pages out of this process's memory. They stay in the page cache, and can be touched again.
  void release_pages() const { madvise(address_, size_, MADV_DONTNEED); }

  /// The error for a page at `offset` that could not be read. The kernel does not say why.
  [[nodiscard]] Error fault_at(uint64_t offset) const {
    struct stat info{};
    const bool has_shrunk = stat(path_.c_str(), &info) == 0 && static_cast<uint64_t>(info.st_size) < size_;
    if (has_shrunk) return cut_short_error(path_, offset, size_);
    return failure(ErrorCode::kIo,
                   fmt::format("cannot read {}: its mapped page at byte {} did not arrive", path_, offset),
                   "check the storage, and that nothing is changing the file");
  }

 private:
  MappedFiles& files_;
  std::string path_;
  std::mutex mutex_;  ///< Guards the members below until the file is mapped. They never change afterwards.
  bool is_mapped_ = false;
  void* address_ = nullptr;
  uint64_t size_ = 0;
};

/// Hands out copies, so that only `read_mapped` ever touches a page that may be gone.
class MappedFiles::MappedInput final : public Input {
 public:
  MappedInput(std::shared_ptr<Mapping> mapping, Access access)
      : mapping_(std::move(mapping)), access_(access), is_shared_(!mapping_->map_once(access)) {}

  [[nodiscard]] uint64_t size() const override { return mapping_->bytes().size(); }
  [[nodiscard]] bool is_shared() const override { return is_shared_; }
  void ignore_bytes() override { ignores_bytes_ = true; }

  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override {
    position_ = offset;
    end_ = offset + length;
    piece_size_ = piece_size;
  }

  Piece next() override {
    if (position_ >= end_) return {};
    if (access_ == Access::kForward) release_passed_pages();
    const Bytes mapped = mapping_->bytes().substr(position_, std::min(piece_size_, end_ - position_));
    const Buffer copy = thread_scratch(ignores_bytes_ ? 0 : mapped.size());
    const uint64_t readable = read_mapped(mapped, copy);
    if (readable < mapped.size()) throw mapping_->fault_at(position_ + readable);
    position_ += mapped.size();
    return {.bytes = {copy.data(), copy.size()},
            .transferred = mapped.size(),
            .ignored = mapped.size() - copy.size()};
  }

 private:
  /// Without this, the process would grow by the size of the file.
  void release_passed_pages() {
    constexpr uint64_t kMostKeptBytes = 32 * kMiB;
    const uint64_t distance = std::max(position_, released_at_) - std::min(position_, released_at_);
    if (distance < kMostKeptBytes) return;
    mapping_->release_pages();
    released_at_ = position_;
  }

  std::shared_ptr<Mapping> mapping_;
  Access access_;
  bool is_shared_;
  uint64_t released_at_ = 0;  ///< The position at which the pages were last released.
  bool ignores_bytes_ = false;
  // What is left of the selected range, as offsets in the file.
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  uint64_t piece_size_ = 0;
};

std::unique_ptr<Input> MappedFiles::open(const std::string& path, Access access) {
  return std::make_unique<MappedInput>(find_or_add(path), access);
}

std::shared_ptr<MappedFiles::Mapping> MappedFiles::find_or_add(const std::string& path) {
  const std::lock_guard lock(mutex_);
  std::weak_ptr<Mapping>& entry = by_path_[path];
  std::shared_ptr<Mapping> mapping = entry.lock();
  if (!mapping) mapping = std::make_shared<Mapping>(*this, path);
  entry = mapping;
  return mapping;
}

void MappedFiles::forget(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_path_.find(path);
  // The path may have a new mapping by now.
  if (entry != by_path_.end() && entry->second.expired()) by_path_.erase(entry);
}

}  // namespace feedbench

#include "storage/posix.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/activity.hpp"
#include "base/error.hpp"
#include "base/ownership.hpp"
#include "mapped_input.hpp"
#include "posix_input.hpp"
#include "posix_output.hpp"
#include "posix_queue.hpp"
#include "ring_input.hpp"
#include "storage/alignment.hpp"

namespace feedbench {
namespace {

/// Whether an entry is a folder, or a link to one. `Storage::list` says when the answer can be wrong.
bool is_folder(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_UNKNOWN && entry.d_type != DT_LNK) return entry.d_type == DT_DIR;
  // Only a number can be a subfolder of a dataset, which spares a stat for each of millions of files.
  const bool starts_with_digit = std::isdigit(static_cast<unsigned char>(entry.d_name[0])) != 0;
  if (!starts_with_digit) return false;
  struct stat info{};
  if (fstatat(dirfd(folder), entry.d_name, &info, 0) != 0) return false;
  return S_ISDIR(info.st_mode);
}

/// An entry's DT_ constant, or DT_UNKNOWN if it has gone. It costs a stat where listings have no types.
unsigned type_of(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat info{};
  if (fstatat(dirfd(folder), entry.d_name, &info, AT_SYMLINK_NOFOLLOW) != 0) return DT_UNKNOWN;
  return IFTODT(info.st_mode);
}

/// Visits a folder's entries other than "." and "..". A missing folder has none. It does not use
/// std::filesystem, which cannot say whether it knows an entry's type without making a stat.
void for_each_entry(const std::string& folder, const std::function<void(DIR*, const dirent&)>& visit) {
  const auto close = [](DIR* open_folder) { closedir(open_folder); };
  const std::unique_ptr<DIR, decltype(close)> stream(opendir(folder.c_str()), close);
  if (!stream && errno == ENOENT) return;
  if (!stream) throw system_failure("list", folder);
  while (true) {
    // readdir returns null both at the end and after an error, and only errno tells them apart.
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    Activities::note_progress();
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(stream.get(), *entry);
  }
  if (errno != 0) throw system_failure("list", folder);
}

void drop_clean_pages(const Descriptor& file, const std::string& path) {
  // posix_fadvise returns its error, and does not set errno itself.
  errno = posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  if (errno != 0) throw system_failure("evict", path);
}

class PosixStorage final : public Storage {
 public:
  explicit PosixStorage(PosixOptions options) : options_(options), rings_(options.io_depth) {}

  std::unique_ptr<Input> open(const std::string& path, Access access) override {
    if (access == Access::kUncached) drop_clean_pages(open_file(path, O_RDONLY), path);
    if (options_.mapped && access != Access::kRecord) return mapped_files_.open(path, access);
    const bool direct = options_.direct && access != Access::kRecord;
    if (!direct) return std::make_unique<PosixInput>(path);
    if (options_.io_depth > 1) return ring_input(path, assumed_alignment_, rings_);
    return std::make_unique<PosixInput>(path, &assumed_alignment_);
  }

  std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape) override {
    return posix_queue(shape, options_.direct);
  }

  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    if (options_.direct_writes) return direct_output(path, file.durable);
    return buffered_output(path, file);
  }

  void extend(const std::string& path, uint64_t size) override { extend_file(path, size); }

  std::unique_ptr<Output> write_into(const std::string& path, uint64_t offset) override {
    return in_place_output(path, offset);
  }

  std::optional<uint64_t> size(const std::string& path) override {
    struct stat info{};
    if (stat(path.c_str(), &info) == 0) return info.st_size;
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    throw system_failure("look at", path);
  }

  void list(const std::string& folder, const Visitor& visit) override {
    for_each_entry(folder,
                   [&](DIR* stream, const dirent& entry) { visit(entry.d_name, is_folder(stream, entry)); });
  }

  void list_non_files(const std::string& folder, const NonFileVisitor& visit) override {
    for_each_entry(folder, [&](DIR* stream, const dirent& entry) {
      const unsigned type = type_of(stream, entry);
      if (type != DT_REG && type != DT_UNKNOWN) visit(entry.d_name, type == DT_LNK);
    });
  }

  void walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) override {
    walk_below(folder + "/", "", visit, enters);
  }

  void publish(const std::string& path, Bytes text) override { publish_file(path, text); }
  void rename(const std::string& from, const std::string& to) override { move_own_file(from, to); }
  void remove(const std::string& path) override { remove_own_file(path); }
  void remove_folder(const std::string& path) override { remove_own_folder(path); }
  bool sync_names(const std::string& folder) override { return sync_folder(folder); }

  bool sync_file(const std::string& path) override {
    const Descriptor file = open_file(path, O_RDONLY);
    if (fsync(file.get()) != 0) throw system_failure("sync", path);
    return true;
  }

  void evict(const std::string& path) override {
    const Descriptor file = open_file(path, O_RDONLY);
    // The kernel drops only clean pages, so dirty ones are written first.
    fdatasync(file.get());
    drop_clean_pages(file, path);
  }

 private:
  /// Walks the folder `root` + `prefix`. Each of the two ends in a slash, unless `prefix` is empty.
  void walk_below(const std::string& root, const std::string& prefix, const FileVisitor& visit,
                  const FolderFilter& enters) {
    list(root + prefix, [&](std::string_view name, bool /*is_folder*/) {
      const std::string relative = prefix + std::string(name);
      const std::string path = root + relative;
      struct stat info{};
      if (lstat(path.c_str(), &info) != 0) throw system_failure("look at", path);
      if (S_ISDIR(info.st_mode)) {
        if (enters(relative)) walk_below(root, relative + "/", visit, enters);
        return;
      }
      // A link counts as what it leads to, and one that leads nowhere is passed over.
      if (S_ISLNK(info.st_mode)) {
        if (stat(path.c_str(), &info) != 0) return;
      }
      if (S_ISREG(info.st_mode)) visit(relative, info.st_size);
    });
  }

  PosixOptions options_;
  std::atomic<uint64_t> assumed_alignment_{kLeastAlignment};
  RingPool rings_;
  MappedFiles mapped_files_;
};

}  // namespace

std::unique_ptr<Storage> posix_storage(PosixOptions options) {
  return std::make_unique<PosixStorage>(options);
}

}  // namespace feedbench

#include "storage/posix.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/activity.hpp"
#include "base/error.hpp"
#include "base/ownership.hpp"
#include "posix_input.hpp"
#include "posix_output.hpp"

namespace feedbench {
namespace {

bool is_folder(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_UNKNOWN && entry.d_type != DT_LNK) return entry.d_type == DT_DIR;
  // Only a number can be a subfolder of a dataset, which spares a stat for each of millions of files.
  struct stat info{};
  return std::isdigit(static_cast<unsigned char>(entry.d_name[0])) != 0 &&
         fstatat(dirfd(folder), entry.d_name, &info, 0) == 0 && S_ISDIR(info.st_mode);
}

/// A DT_ constant, for which some file systems need a call. DT_UNKNOWN for an entry that has gone.
unsigned type_of(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat info{};
  if (fstatat(dirfd(folder), entry.d_name, &info, AT_SYMLINK_NOFOLLOW) != 0) return DT_UNKNOWN;
  return IFTODT(info.st_mode);
}

void read_folder(const std::string& folder, const std::function<void(DIR*, const dirent&)>& visit) {
  const auto close = [](DIR* open_folder) { closedir(open_folder); };
  const std::unique_ptr<DIR, decltype(close)> stream(opendir(folder.c_str()), close);
  if (!stream && errno == ENOENT) return;
  if (!stream) throw system_failure("list", folder);
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    Activities::note_progress();
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(stream.get(), *entry);
  }
  if (errno != 0) throw system_failure("list", folder);
}

class PosixStorage final : public Storage {
 public:
  explicit PosixStorage(PosixOptions options) : options_(options), rings_(options.io_depth) {}

  std::unique_ptr<Input> open(const std::string& path, Access access) override {
    const bool direct = options_.direct && access != Access::kRecord;
    if (direct && options_.io_depth > 1) return rings_.open(path);
    return std::make_unique<PosixInput>(path, direct);
  }

  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    return options_.direct_writes ? direct_output(path, file.durable) : buffered_output(path, file.durable);
  }

  std::optional<uint64_t> size(const std::string& path) override {
    struct stat info{};
    if (stat(path.c_str(), &info) == 0) return info.st_size;
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    throw system_failure("look at", path);
  }

  void list(const std::string& folder, const Visitor& visit) override {
    read_folder(folder,
                [&](DIR* stream, const dirent& entry) { visit(entry.d_name, is_folder(stream, entry)); });
  }

  void list_non_files(const std::string& folder, const NonFileVisitor& visit) override {
    read_folder(folder, [&](DIR* stream, const dirent& entry) {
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
    if (fsync(open_file(path, O_RDONLY).get()) != 0) throw system_failure("sync", path);
    return true;
  }

  void evict(const std::string& path) override {
    // Pages that are still dirty would stay.
    const Descriptor file = open_file(path, O_RDONLY);
    fdatasync(file.get());
    errno = posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    if (errno != 0) throw system_failure("evict", path);
  }

 private:
  void walk_below(const std::string& root, const std::string& prefix, const FileVisitor& visit,
                  const FolderFilter& enters) {
    list(root + prefix, [&](std::string_view name, bool) {
      const std::string relative = prefix + std::string(name);
      const std::string path = root + relative;
      struct stat info{};
      if (lstat(path.c_str(), &info) != 0) throw system_failure("look at", path);
      if (S_ISDIR(info.st_mode) && enters(relative)) walk_below(root, relative + "/", visit, enters);
      if ((!S_ISLNK(info.st_mode) || stat(path.c_str(), &info) == 0) && S_ISREG(info.st_mode))
        visit(relative, info.st_size);
    });
  }

  PosixOptions options_;
  RingPool rings_;
};

}  // namespace

std::unique_ptr<Storage> posix_storage(PosixOptions options) {
  return std::make_unique<PosixStorage>(options);
}

}  // namespace feedbench

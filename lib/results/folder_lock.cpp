#include "results/folder_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/ownership.hpp"
#include "base/random.hpp"

namespace feedbench {
namespace {

/// How often the lock is taken anew when its file turns out to have been removed.
constexpr int kMostLockAttempts = 100;

std::string results_folder_setting() { return by_program("--results-dir", "++hydra.run.dir=FOLDER"); }

/// Whether `path` still names the open file. The count of links cannot tell: some FUSE drivers leave it at 0,
/// and NFS keeps a removed file under another name while it is open.
bool still_names(const std::string& path, const Descriptor& file) {
  struct stat opened{};
  struct stat named{};
  if (fstat(file.get(), &opened) != 0 || lstat(path.c_str(), &named) != 0) return false;
  return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/// Throws unless files in the folder can be added to and renamed, as those of results are.
void check_can_hold_results(const std::string& folder) {
  const std::string path = join_path(folder, fmt::format(".feedbench-probe-{:016x}", fresh_seed()));
  const std::string renamed = path + "-renamed";
  Descriptor file = create_own_file(path);
  bool is_written = false;
  try {
    write_all(file.get(), "{", path);
    close_file(std::move(file), path);
    is_written = true;
    Descriptor reopened = open_file(path, O_WRONLY | O_APPEND);
    write_all(reopened.get(), "}", path);
    close_file(std::move(reopened), path);
    move_own_file(path, renamed);
  } catch (const Error& error) {
    remove_own_tree(path);
    if (!is_written || error.code == ErrorCode::kNoSpace || error.code == ErrorCode::kIo) throw;
    throw failure(
        ErrorCode::kUnsupported,
        fmt::format("{} cannot hold results, whose files are added to and renamed: {}", folder, error.cause),
        "choose a " + results_folder_setting() + " on another file system, such as a local disk");
  }
  remove_own_file(renamed);
}

}  // namespace

FolderLock::FolderLock(const std::string& folder) : path_(join_path(folder, ".feedbench-lock")) {
  make_folders(folder);
  check_can_hold_results(folder);
  for (int attempt = 0; attempt < kMostLockAttempts; ++attempt) {
    file_ = open_file(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    const bool is_locked = try_lock(file_);
    if (!is_locked) {
      throw usage_error("another run is writing its results to " + folder,
                        "wait for it, or choose another " + results_folder_setting());
    }
    // The holder removes the file as it leaves, which may have been between the open and the lock. A lock on
    // a removed file keeps nobody out, so the next round creates a new file.
    if (still_names(path_, file_)) return;
  }
  throw failure(path_ + " is another file each time that it is opened, so the folder cannot be locked",
                "choose a " + results_folder_setting() + " on another file system");
}

FolderLock::~FolderLock() { remove_own_tree(path_); }

}  // namespace feedbench

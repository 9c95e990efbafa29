#include "results/folder_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/ownership.hpp"

namespace feedbench {

FolderLock::FolderLock(const std::string& folder) : path_(join_path(folder, ".feedbench-lock")) {
  make_folders(folder);
  // The holder removes the file as it leaves, so a lock counts only on a file that still has its name.
  for (struct stat info{}; info.st_nlink == 0; fstat(file_.get(), &info)) {
    file_ = open_file(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    if (!try_lock(file_))
      throw usage_error("another run is writing its results to " + folder,
                        "wait for it, or choose another --results-dir");
  }
}

FolderLock::~FolderLock() { remove_own_tree(path_); }

}  // namespace feedbench

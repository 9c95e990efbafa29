#include "paths.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>

#include "notes.hpp"

namespace feedbench::preload {

namespace {

/// Counts the changes of the working folder, from 1.
std::atomic<uint64_t> folder_changes{1};

/// Each thread has its own copy of a working folder of a usual length, which needs no lock.
struct KnownFolder {
  uint64_t changes = 0;
  size_t size = 0;
  std::array<char, 256> bytes{};
};
constinit thread_local KnownFolder known_folder;

}  // namespace

void Path::forget_working_folder() { ++folder_changes; }

Path Path::of_working_folder() {
  Path path;
  const uint64_t changes = folder_changes;
  if (known_folder.changes == changes) {
    path.append({known_folder.bytes.data(), known_folder.size});
    return path;
  }
  // The kernel counts the final zero byte.
  path.size_ = std::max(syscall(SYS_getcwd, path.bytes_.data(), path.bytes_.size()), 1L) - 1;
  if (path.size_ > known_folder.bytes.size() || is_in_borrowed_memory()) return path;
  known_folder.size = path.size_;
  std::ranges::copy(path.view(), known_folder.bytes.begin());
  known_folder.changes = changes;
  return path;
}

void Path::append(std::string_view text) {
  const size_t count = std::min(text.size(), bytes_.size() - size_);
  std::copy_n(text.end() - count, count, bytes_.begin() + size_);
  size_ += count;
}

void Path::append_second(const Path& other) {
  append({"\0", 1});
  append(other.view());
}

Path Path::of_link(const char* link) {
  Path path;
  path.size_ = std::max(syscall(SYS_readlinkat, AT_FDCWD, link, path.bytes_.data(), path.bytes_.size()), 0L);
  return path;
}

Path Path::of_descriptor(int descriptor) {
  constexpr std::string_view kFolder = "/proc/self/fd/";
  std::array<char, 32> link{};
  char* const number = std::ranges::copy(kFolder, link.data()).out;
  std::to_chars(number, &link.back(), descriptor);
  return of_link(link.data());
}

Path Path::of(int folder, const char* name) {
  const bool is_relative = name[0] != '/';
  Path path;
  if (is_relative)
    path.append(folder == AT_FDCWD ? of_working_folder().view() : of_descriptor(folder).view());
  if (is_relative && !path.view().ends_with('/')) path.append("/");
  std::string_view rest = name;
  if (rest.starts_with("./")) rest.remove_prefix(2);
  path.append(rest);
  return path;
}

}  // namespace feedbench::preload

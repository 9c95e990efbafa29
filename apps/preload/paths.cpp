#include "paths.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

namespace feedbench::preload {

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
  Path path = is_relative && folder != AT_FDCWD ? of_descriptor(folder) : Path();
  if (is_relative && folder == AT_FDCWD) {
    // The kernel counts the final zero byte.
    path.size_ = std::max(syscall(SYS_getcwd, path.bytes_.data(), path.bytes_.size()), 1L) - 1;
  }
  if (is_relative && !path.view().ends_with('/')) path.append("/");
  std::string_view rest = name;
  if (rest.starts_with("./")) rest.remove_prefix(2);
  path.append(rest);
  return path;
}

}  // namespace feedbench::preload

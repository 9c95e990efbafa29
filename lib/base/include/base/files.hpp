#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"

namespace feedbench {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

/// The SCHEME of SCHEME://REST, or nothing for a path.
std::string_view url_scheme(std::string_view location);
inline bool is_url(std::string_view location) { return !url_scheme(location).empty(); }

/// `name` under `folder`, or `name` itself when it is absolute or a URL. The result has no "." parts or final
/// slash.
std::string join_path(std::string_view folder, std::string_view name);
std::string parent_path(const std::string& path);
std::string absolute_path(std::string_view path);
bool path_exists(const std::string& path);
/// `path` itself if it exists, or else the closest folder above it that does.
std::string nearest_existing(std::string path);

/// The functions below throw an Error that names the path.
Descriptor open_file(const std::string& path, int flags);
void write_all(int fd, Bytes bytes, std::string_view path);
/// Closes, and reports the write errors that network file systems keep until then.
void close_file(Descriptor file, std::string_view path);
void make_folders(const std::string& path);
/// Makes the names in a folder durable. False where the file system has no such call.
bool sync_folder(const std::string& path);

/// Takes a lock that ends with the descriptor or the process. False when another process holds it; a file
/// system without locks grants it.
bool try_lock(const Descriptor& file);

/// Up to `limit` bytes of a file of /proc or /sys, or the start of a plain file. Nothing, with `errno` set,
/// when it cannot be read. What a user or another program has written goes through base/input_file.hpp.
std::optional<std::string> read_file(const std::string& path, size_t limit = 16 * kMiB);

}  // namespace feedbench

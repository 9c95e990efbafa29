#pragma once

#include <array>
#include <string_view>

namespace feedbench::preload {

/// An absolute path, in a buffer that is small enough for any thread's stack. Making one may change `errno`.
class Path {
 public:
  /// `name` in the open folder `folder`, which may be AT_FDCWD. Links are not resolved.
  static Path of(int folder, const char* name);
  /// Of an open file or folder. It takes a few microseconds.
  static Path of_descriptor(int descriptor);
  /// What a link points to. Empty if it cannot be read.
  static Path of_link(const char* link);

  /// Call it once the working folder has changed.
  static void forget_working_folder();

  /// Adds a zero byte and another path.
  void append_second(const Path& other);
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  /// Leaves the buffer as it finds it, since clearing it would take as long as all else.
  Path() {}  // NOLINT(modernize-use-equals-default)
  static Path of_working_folder();
  /// A path that does not fit keeps its end, which tells it from others.
  void append(std::string_view text);

  std::array<char, 1024> bytes_;
  size_t size_ = 0;
};

}  // namespace feedbench::preload

#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace feedbench {

/// The first key of every line of --live-json. Its value is the version of the format.
constexpr std::string_view kLiveVersionKey = "feedbench_live";

/// What the path of --live-json leads to: a plain file, a named pipe, a terminal or the like, or a descriptor
/// that this process has inherited. For one thread at a time.
class LiveTarget {
 public:
  /// Looks at the path, and changes nothing. Throws a usage error, whose cause goes on from the path, if it
  /// cannot be written or is a file with anything but such lines.
  explicit LiveTarget(std::string path);

  /// Opens it, and makes a missing file. It never waits for a pipe's reader. Throws an Error if it cannot.
  void open();
  /// Writes a whole line or nothing. Returns why it has written nothing, or else the empty string. Only a
  /// plain file or a device can make it wait. A pipe keeps some room that only a final line may use.
  std::string write(std::string_view line, bool is_final);

 private:
  void check_earlier_lines();
  /// Why the reader cannot be given that many bytes now, or the empty string.
  std::string obstacle(size_t bytes, bool is_final);
  /// Takes the start of a line out of a plain file again, after that many bytes of it were all that fitted.
  void take_back(size_t bytes);

  std::string path_;
  std::optional<int> inherited_;  ///< The descriptor that the path stands for.
  bool is_named_pipe_ = false;
  bool ends_inside_line_ = false;
  Descriptor file_;  ///< Invalid while a named pipe has no reader.
};

}  // namespace feedbench
